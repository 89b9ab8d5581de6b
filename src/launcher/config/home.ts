import { join } from "node:path";
import { writeFileAtomically } from "../../lib/fs/atomic_write.ts";
import { createPrivateDirectory } from "../../lib/fs/directories.ts";
import { statPath } from "../../lib/fs/paths.ts";
import type { StorageConfig } from "../../protocol/deployment.ts";
import type { HostPaths } from "./paths.ts";

export const STARTER_CONFIG =
  `# Bulkhead's settings; docs/reference/config.md lists them all. A value written as $NAME comes from the environment.
# \`bulkhead reload\` applies most changes, and lists those that need a restart.

server:
  host: 127.0.0.1
  port: 8000

# Chat needs a model. Plugin pages and tools work without one. \`bulkhead models check\` tests each.
# models:
#   hosted: # the first is the default
#     provider: openai # or anthropic, google, azure, deepseek, openai-compatible
#     name: some-model
#     api_key: $OPENAI_API_KEY
#   local:
#     name: some-model
#     base_url: http://127.0.0.1:11434/v1
#     context_tokens: 4096 # Ollama silently truncates a longer prompt, so set this to its context length

# Directories of Agent Skills (NAME/SKILL.md).
# skills: [~/skills]

# Data is kept in SQLite, in Bulkhead's home, unless this names a PostgreSQL database.
# storage:
#   url: $DATABASE_URL

# A plugin gets no network, files or variables beyond its \`permissions\`. \`bulkhead audit\` shows what each has.
plugins:
  - name: notes
    use: builtin:notes
    config:
      enabled: true

  - name: bookmarks
    use: builtin:bookmarks
    config:
      enabled: true

  # Buttons that hang, crash and try to leave the sandbox. Set the first \`enabled\` to true to try them.
  - name: chaos
    use: builtin:chaos
    enabled: false
    config:
      enabled: true
    permissions:
      data: true
    limits:
      processes: 2
`;

/** Whether `STARTER_CONFIG` replaces a missing config file. A file at any other path than the default must exist. */
export function needsStarterConfig({ home, configFile }: HostPaths): boolean {
  return configFile === join(home, "config.yaml") && !statPath(configFile);
}

/** Creates the home, on the first start its config, and the directory of `storage` if it has one. */
export async function ensureHome(hostPaths: HostPaths, storage?: StorageConfig): Promise<void> {
  await createPrivateDirectory(hostPaths.home);
  // A mounted volume may belong to another user. The directories created in it are private in any case.
  await Deno.chmod(hostPaths.home, 0o700).catch(() => {});
  if (needsStarterConfig(hostPaths)) {
    await createPrivateDirectory(hostPaths.extensions);
    await writeFileAtomically(hostPaths.configFile, STARTER_CONFIG);
  }
  if (storage?.kind === "sqlite") await createPrivateDirectory(storage.dir);
}
