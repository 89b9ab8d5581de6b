/** The program, arguments and variables with which one process of a local MCP server starts. */
import { basename, dirname, join } from "node:path";
import { listSubdirectories } from "../../lib/fs/directories.ts";
import { containsPath, statPath } from "../../lib/fs/paths.ts";
import { isObject } from "../../lib/json/parse.ts";
import {
  getPackageName,
  type LocalMcpServer,
  type PackageServer,
  resolveServerValue,
  type ServerLaunch,
} from "../../protocol/mcp_server.ts";
import { readJsonFile } from "../discovery/json_file.ts";
import type { SandboxPolicy } from "../policy/sandbox_policy.ts";
import { LOCK_FILE } from "./deno_flags.ts";
import { getProxyEnvironment } from "./private_network.ts";

/** Deno stores a package under the host and the path of its registry's URL. */
const MAX_REGISTRY_DEPTH = 8;

function findPackageDirectory(packagesDirectory: string, name: string, version: string): string {
  let registries = [packagesDirectory];
  for (let depth = 0; depth < MAX_REGISTRY_DEPTH; depth++) {
    registries = registries.flatMap(listSubdirectories);
    const found = registries.map((registry) => join(registry, name, version)).find((path) => statPath(path));
    if (found) return found;
  }
  throw new Error(`${name}@${version} is not in the npm cache (${packagesDirectory}).`);
}

/** Chooses as `npx` does: the package's only executable, or else the one with the package's name. */
function resolveEntryModule(server: PackageServer, packagesDirectory: string, lockPath: string): string {
  const name = getPackageName(server.package);
  const pins = readJsonFile(lockPath)!.specifiers as Record<string, string>;
  const [, pin] = Object.entries(pins).find(([specifier]) => getPackageName(specifier) === name)!;
  const directory = findPackageDirectory(packagesDirectory, name, pin.split("_")[0]!);
  const { bin = {} } = readJsonFile(join(directory, "package.json")) ?? {};
  const executables = new Map(Object.entries(isObject(bin) ? bin : { [basename(name)]: bin }));
  const paths = new Set(executables.values());
  const isUnambiguous = server.bin === undefined && paths.size === 1;
  const path = isUnambiguous ? [...paths][0] : executables.get(server.bin ?? basename(name));
  if (typeof path === "string" && containsPath(directory, join(directory, path))) {
    return join(directory, path);
  }
  throw new Error(
    executables.size === 0
      ? `${server.package} has no executable ("bin" in its package.json), so it is not an MCP server.`
      : `Set bin to one of the executables of ${server.package}: ${[...executables.keys()].join(", ")}.`,
  );
}

/** `policy` is that of one process, with its packages fetched. `directory` is its sandbox's working directory. */
export function createServerLaunch(
  server: LocalMcpServer,
  policy: SandboxPolicy,
  directory: string,
): ServerLaunch {
  const { dataDirectory, environment, grants } = policy;
  const args = server.args.map((value) => resolveServerValue(value, dataDirectory!));
  const env = Object.fromEntries(
    Object.entries(server.env).map(([name, value]) => [name, resolveServerValue(value, dataDirectory!)]),
  );
  if (server.kind === "package") {
    const defaults = dataDirectory ? { HOME: environment.HOME ?? dataDirectory, TMPDIR: dataDirectory } : {};
    const program = resolveEntryModule(server, policy.packagesDirectory!, join(directory, LOCK_FILE));
    // A server looks for files such as `.env` in its working directory, so that has to be readable.
    return {
      program,
      args,
      env: { ...defaults as typeof env, ...env },
      cwd: dataDirectory ?? dirname(program),
    };
  }
  const home = dataDirectory ?? directory;
  const searchPath = [
    dirname(server.command),
    ...grants.execute!.flatMap((path) => statPath(path)?.isFile ? dirname(path) : [join(path, "bin"), path]),
  ];
  const defaults = { HOME: home, TMPDIR: home, LANG: "C.UTF-8", PATH: [...new Set(searchPath)].join(":") };
  return {
    program: server.command,
    args,
    env: { ...defaults, ...environment, ...env, ...policy.egress && getProxyEnvironment(policy.egress) },
    cwd: home,
  };
}
