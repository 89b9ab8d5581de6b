/** The files, database and variables that no grant may reach. `validate_grants.ts` checks grants against them. */
import { join } from "node:path";
import { resolveRealPath } from "../../lib/fs/paths.ts";
import type { StorageConfig } from "../../protocol/deployment.ts";
import { listAllConnections, listConnectionSecrets } from "../config/connections.ts";
import type { Config } from "../config/load_config.ts";
import { createProject, type Project, readTrustedProjects } from "../discovery/trust.ts";
import { parsePostgresTargets } from "./addresses.ts";
import type { Environment } from "./host_environment.ts";

export type ProtectedPaths = [path: string, description: string][];

export interface ProtectedResources {
  /** Neither readable nor writable. */
  secret: ProtectedPaths;
  /** Not writable. Computed only for a write grant. */
  listCodePaths(): ProtectedPaths;
  storage: StorageConfig;
  environment: Environment;
  /** The `value` and `client_secret` of each connection. */
  connectionSecrets: string[];
}

/**
 * `/a/b/c` gives `/b/c` and `/c`. Deno checks an import's path with `..` cancelled as text, and then lets the kernel
 * follow links. So with a grant of `/c`, `/proc/self/cwd/../../../c` is allowed, and reads `c` above a sandbox's directory.
 */
function listPathSuffixes(path: string): string[] {
  const segments = path.split("/");
  return segments.slice(2).map((_, index) => `/${segments.slice(index + 2).join("/")}`);
}

export function getProtectedResources(
  { hostPaths, storage, extensions, plugins, skills, connections }: Config,
  environment: Environment,
  discoveredPaths: string[],
  project?: Project,
): ProtectedResources {
  const protectPaths = (paths: string[], description: string): ProtectedPaths =>
    paths.map((path) => [resolveRealPath(path), description]);
  const searchPath = environment.PATH?.split(":") ?? [];
  return {
    secret: [
      ...protectPaths([hostPaths.configFile], "Bulkhead's config"),
      // Whoever can replace a link to the config can replace the config.
      [hostPaths.configFile, "Bulkhead's config"],
      ...protectPaths([
        hostPaths.database,
        ...storage.kind === "sqlite" ? [storage.dir] : parsePostgresTargets(storage.url).files,
      ], "Bulkhead's database"),
      ...protectPaths([hostPaths.sockets], "Bulkhead's socket"),
      ...protectPaths([hostPaths.trustStore], "the trust store"),
      ...protectPaths([hostPaths.secretKey], "the secret key"),
      [join(hostPaths.home, "secret.key"), "the secret key"],
      ...protectPaths([hostPaths.loadState], "Bulkhead's load state"),
      ...protectPaths([hostPaths.data, hostPaths.run], "other plugins' data"),
      ...protectPaths(["/proc", "/dev", "/sys"], "the system's view of other processes and devices"),
      ...protectPaths(
        [
          hostPaths.configFile,
          hostPaths.database,
          hostPaths.trustStore,
          hostPaths.secretKey,
          hostPaths.loadState,
          hostPaths.data,
          join(hostPaths.run, "sandboxes"),
        ]
          .flatMap(listPathSuffixes),
        "a path that an import could turn into one of Bulkhead's own",
      ),
    ],
    listCodePaths: () => [
      ...protectPaths(
        [hostPaths.root, hostPaths.cache, hostPaths.deno, hostPaths.denoDir],
        "code that Bulkhead runs",
      ),
      ...protectPaths(skills, "the agent's skills"),
      // `deno` and `git` are looked up there.
      ...protectPaths(searchPath.filter((directory) => directory.startsWith("/")), "a directory on PATH"),
      ...protectPaths([
        hostPaths.installed,
        hostPaths.serverPackages,
        ...plugins.flatMap(({ permissions }) => permissions.execute ?? []),
        ...extensions.sources.map(({ path }) => path),
        ...readTrustedProjects(hostPaths).map((root) => createProject(root).extensions),
        ...project ? [project.extensions] : [],
      ], "plugin code"),
      ...[...plugins.map(({ path }) => path), ...discoveredPaths].map((
        path,
      ): ProtectedPaths[number] => [path, "plugin code"]),
    ],
    storage,
    environment,
    connectionSecrets: listConnectionSecrets(listAllConnections({ connections, plugins })),
  };
}
