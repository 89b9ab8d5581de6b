/** Config entries for the MCP servers that tests run. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { getFixturePath, ROOT, shouldSkipSuite } from "./server.ts";

/** The conda environment with Python's `mcp` package, which `.ci/run` creates. */
const PYTHON_PREFIX = Deno.env.get("MCP_PYTHON_PREFIX") ?? join(ROOT, ".cache/tools/python");
export const PYTHON = join(PYTHON_PREFIX, "bin/python");

export const shouldSkipPython = () => shouldSkipSuite("Python's mcp package", existsSync(PYTHON));

/** An `mcp_servers:` entry that runs a script of tests/fixtures/mcp_servers as a `command`. It needs Landlock. */
export function createCommandEntry(script, { args = [], permissions = {}, ...overrides } = {}) {
  const directory = getFixturePath("mcp_servers");
  const interpreter = script.endsWith(".py")
    ? { command: PYTHON, flags: [], execute: [PYTHON_PREFIX] }
    : { command: Deno.execPath(), flags: ["run", "--allow-all", "--no-config", "--no-lock"], execute: [] };
  return {
    command: interpreter.command,
    args: [...interpreter.flags, join(directory, script), ...args],
    permissions: {
      ...permissions,
      read: [directory, ...permissions.read ?? []],
      execute: [...interpreter.execute, ...permissions.execute ?? []],
    },
    ...overrides,
  };
}

/**
 * Published servers, by a short name. After a change to imports.json, run
 * `deno install --lockfile-only --config imports.json` in its directory.
 */
export const SERVER_PACKAGES =
  JSON.parse(Deno.readTextFileSync(getFixturePath("mcp_servers/packages/imports.json"))).imports;

/** The `files` of a home in which the dependencies of `SERVER_PACKAGES` have their committed versions. */
export function createPackageLockFiles() {
  const lock = Deno.readTextFileSync(getFixturePath("mcp_servers/packages/deno.lock"));
  return Object.fromEntries(
    Object.values(SERVER_PACKAGES).flatMap((server) => {
      const directory = `mcp-packages/${server.slice("npm:".length).replace("/", "+")}`;
      return [[`${directory}/deno.json`, JSON.stringify({ imports: { server } })], [
        `${directory}/deno.lock`,
        lock,
      ]];
    }),
  );
}
