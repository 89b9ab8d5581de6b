import { join, relative } from "node:path";
import { getFixturePath } from "./server.ts";

/** The source of a plugin that reports what its sandbox can do. */
export const PROBE = Deno.readTextFileSync(getFixturePath("launcher/probe.ts"));

/** An extension that registers one tool. */
export const createToolExtension = (name) =>
  `export const install = (host) => host.registerTool({ name: "${name}", description: "d", handler: () => "${name}" });`;

function readProcessTable() {
  const { stdout } = new Deno.Command("ps", { args: ["-axo", "pid=,ppid=,stat=,args=", "-ww"] }).outputSync();
  return new TextDecoder().decode(stdout).trim().split("\n").map((line) => {
    const [pid, parent, state, ...argv] = line.trim().split(/\s+/);
    return { pid: Number(pid), parent: Number(parent), state, command: argv.join(" ") };
  }).filter(({ state }) => !state.startsWith("Z"));
}

export const listChildProcesses = (pid) => readProcessTable().filter(({ parent }) => parent === pid);

export const isAnyProcessAlive = (processes) =>
  readProcessTable().some(({ pid }) => processes.some((one) => one.pid === pid));

/** For each sandbox of the home, an import of the file `path` that climbs to it from the sandbox's npm directory. */
export function listNpmTraversalImports(home, path) {
  const sandboxes = join(home.path, "run/sandboxes");
  return [...Deno.readDirSync(sandboxes)].map(({ name }) => {
    const npm = Deno.realPathSync(join(sandboxes, name, "npm"));
    const specifier = `file://${npm}/${encodeURIComponent(relative(npm, path))}`;
    return { specifier, options: { with: { type: "text" } } };
  });
}
