/**
 * Fetches and bundles all that a start otherwise would. It runs no plugin code, and needs none of the config's
 * secrets.
 */
import { dirname, join } from "node:path";
import { ensureBundle } from "../src/cli/build/bundle.ts";
import { prepareDependencies } from "../src/cli/packages/npm/dependencies.ts";
import { getPrebuiltLockDirectory } from "../src/cli/packages/npm/server_package.ts";
import { runProgram } from "../src/cli/run_program.ts";
import { readDocument } from "../src/launcher/config/document.ts";
import { readConfigFile } from "../src/launcher/config/load_config.ts";
import { parseMcpServerConfig } from "../src/launcher/config/mcp_server_config.ts";
import type { HostPaths } from "../src/launcher/config/paths.ts";
import { parsePluginConfig, type PluginConfig } from "../src/launcher/config/plugin_config.ts";
import { createListSchema, mappingSchema, parseValue } from "../src/launcher/config/values.ts";
import { hasDependencyFile, resolveEntryModules } from "../src/launcher/discovery/entry_modules.ts";
import { isModuleName } from "../src/launcher/discovery/file_names.ts";
import { getHostEnvironment } from "../src/launcher/policy/host_environment.ts";
import { getErrorMessage } from "../src/lib/errors.ts";
import { walkDirectory } from "../src/lib/fs/directories.ts";
import { removeDirectory } from "../src/lib/fs/directory_lock.ts";
import { isObject } from "../src/lib/json/parse.ts";
import { resolveDeploymentPaths } from "./paths.ts";

async function fetchOwnPackages({ deno, root }: HostPaths): Promise<void> {
  const runDeno = (...args: string[]) =>
    runProgram(deno, { args, cwd: root, errorPrefix: "Could not fetch Bulkhead's own packages" });
  const modules = [...walkDirectory(join(root, "src"))].map(({ path }) => path).filter(isModuleName);
  await runDeno("cache", "--frozen", ...modules);
  // At every start Deno asks the registry about lazily imported packages, unless it has cached metadata.
  // Resolving into a temporary lock file caches them.
  const temporaryDirectory = await Deno.makeTempDir();
  await runDeno("install", "--lockfile-only", `--lock=${join(temporaryDirectory, "deno.lock")}`)
    .finally(() => removeDirectory(temporaryDirectory));
}

/** Reads only each entry's `use` or `package`, since other keys may name variables that are not set until run time. */
async function readEnabledEntries(hostPaths: HostPaths): Promise<PluginConfig[]> {
  const base = dirname(hostPaths.configFile);
  return readDocument(await readConfigFile(hostPaths), hostPaths.configFile, (value) => {
    const config = parseValue(mappingSchema, value);
    const plugins = parseValue(createListSchema(mappingSchema), config.plugins ?? [], ["plugins"]);
    const servers = parseValue(mappingSchema, config.mcp_servers ?? {}, ["mcp_servers"]);
    return [
      ...plugins.flatMap(({ use, enabled }, index) =>
        enabled === false ? [] : parsePluginConfig({ use }, base, ["plugins", index])
      ),
      ...Object.entries(servers).flatMap(([name, entry]) =>
        isObject(entry) && entry.package && entry.enabled !== false
          ? parseMcpServerConfig(name, { package: entry.package }, hostPaths, base)
          : []
      ),
    ];
  });
}

async function fetchEntryPackages({ path, mcpServer }: PluginConfig, cache: string): Promise<void> {
  if (mcpServer?.kind === "package") {
    await prepareDependencies(getPrebuiltLockDirectory(path, cache), cache, {
      serverPackage: mcpServer.package,
    });
    return;
  }
  // A plugin that was left out of the image fails the build, and not the start.
  resolveEntryModules(path);
  if (hasDependencyFile(path)) await prepareDependencies(path, cache);
}

try {
  const hostPaths = resolveDeploymentPaths();
  for (const entry of await readEnabledEntries(hostPaths)) await fetchEntryPackages(entry, hostPaths.cache);
  await fetchOwnPackages(hostPaths);
  for (const kind of ["runtime", "web"] as const) {
    await ensureBundle(getHostEnvironment(hostPaths), kind);
  }
  console.log(`Filled ${hostPaths.cache} and ${hostPaths.denoDir}`);
} catch (error) {
  console.error(getErrorMessage(error));
  Deno.exit(1);
}
