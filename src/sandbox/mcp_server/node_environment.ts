/** Gives a server what a Node.js program expects of its process. This is compatibility, not enforcement. */
import type { PathLike } from "node:fs";
import type { Readable, Writable } from "node:stream";
import type { ServerLaunch } from "../../protocol/mcp_server.ts";
import type { ExportNames } from "../../protocol/system_queries.ts";

/** The exports that `installNodeEnvironment` replaces. */
export const SERVER_EXPORTS: ExportNames = {
  process: ["argv", "env", "loadEnvFile", "stdin", "stdout"],
  fs: ["existsSync"],
};

/** Deno's own implementation needs access to every variable. */
function loadEnvFile(path: PathLike = ".env"): void {
  const text = process.getBuiltinModule("node:fs").readFileSync(path, "utf8");
  for (const [name, value] of Object.entries(process.getBuiltinModule("node:util").parseEnv(text))) {
    process.env[name] ??= value;
  }
}

/** In Node.js, `existsSync` returns false for a path that it may not inspect, and libraries probe many. */
function replaceExistsSync(): void {
  const fs = process.getBuiltinModule("node:fs");
  const { existsSync } = fs;
  fs.existsSync = (path) => {
    try {
      return existsSync(path);
    } catch {
      return false;
    }
  };
}

export function installNodeEnvironment(
  { program, args, env, cwd }: ServerLaunch,
  stdin: Readable,
  stdout: Writable,
): void {
  for (const [name, value] of Object.entries(env)) Deno.env.set(name, value);
  Deno.chdir(cwd);
  // As a copy, `env` lets a server set any variable, and none of them affects Deno.
  const replacements = {
    stdin,
    stdout,
    loadEnvFile,
    argv: ["node", program, ...args],
    env: { ...process.env },
  };
  for (const [name, value] of Object.entries(replacements)) {
    Object.defineProperty(process, name, { value, writable: true, configurable: true, enumerable: true });
  }
  const { format } = process.getBuiltinModule("node:util");
  console.log = console.info = console.debug = (...values) => void stdout.write(`${format(...values)}\n`);
  replaceExistsSync();
}
