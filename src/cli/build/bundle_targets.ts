/** The entry modules of each bundle, and its cache key. */
import { basename, join, relative } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { getBuildsDirectory, type HostPaths } from "../../launcher/config/paths.ts";
import type { BundleKind } from "../../launcher/launch.ts";
import type { HostEnvironment } from "../../launcher/policy/host_environment.ts";
import { getTrustedProcessEnvironment } from "../../launcher/processes/trusted_commands.ts";
import { listDirectory } from "../../lib/fs/directories.ts";
import { tryRead } from "../../lib/fs/paths.ts";
import { computeShortHash } from "../../lib/json/short_hash.ts";
import { runProgram } from "../run_program.ts";

/** The arguments of each `deno bundle` call, entry module first. `{}` is the output directory. */
export const BUNDLE_TARGETS: Record<BundleKind, [entry: string, ...flags: string[]][]> = {
  runtime: [
    ["src/sandbox/watchdog.ts", "--output={}/watchdog.js"],
    ["src/sandbox/worker.ts", "--output={}/worker.js"],
    ["src/sdk/mod.ts", "--output={}/sdk.js"],
  ],
  web: [
    ["src/web/workspace/main.tsx", "--platform=browser", "--minify", "--code-splitting", "--outdir={}"],
    [
      "src/web/plugin_frame/runtime.ts",
      "--platform=browser",
      "--minify",
      "--code-splitting",
      "--outdir={}/frame",
    ],
  ],
};

/** In a build's directory: its input files, one relative path a line. */
export const INPUTS_FILE = "inputs.txt";

/** Runs a Deno subcommand on Bulkhead's own sources, and returns its output. */
export function runDenoTool(host: HostEnvironment, [tool, ...args]: string[], errorPrefix: string) {
  return runProgram(host.hostPaths.deno, {
    args: [tool!, "--quiet", "--config=deno.json", ...args],
    cwd: host.hostPaths.root,
    clearEnv: true,
    env: getTrustedProcessEnvironment(host),
    errorPrefix,
  });
}

/** The local files in the module graph. `deno.lock` stands for the npm packages. */
async function listInputs(host: HostEnvironment, kind: BundleKind): Promise<string[]> {
  const { root } = host.hostPaths;
  const source = BUNDLE_TARGETS[kind].map(([entry]) => `import "${pathToFileURL(join(root, entry))}";`).join(
    "",
  );
  // With `--no-npm` nothing is downloaded, so `audit` works offline.
  const args = [
    "info",
    "--json",
    "--no-npm",
    "--no-lock",
    `data:text/javascript,${encodeURIComponent(source)}`,
  ];
  const graph = await runDenoTool(host, args, `Cannot read the module graph of the ${kind} bundle`);
  const modules: { specifier: string }[] = JSON.parse(graph).modules;
  const files = modules.filter(({ specifier }) => specifier.startsWith("file:"))
    .map(({ specifier }) => relative(root, fileURLToPath(specifier)));
  return ["deno.json", "deno.lock", ...files.sort()];
}

/** Hashes contents, because archives and images do not preserve modification times. */
async function computeDirectory(hostPaths: HostPaths, kind: BundleKind, inputs: string[]): Promise<string> {
  const contents = inputs.map((path) => [path, tryRead(Deno.readTextFileSync, join(hostPaths.root, path))]);
  const hash = await computeShortHash([Deno.version.deno, BUNDLE_TARGETS[kind], contents]);
  return join(getBuildsDirectory(hostPaths), `${kind}-${hash}`);
}

/**
 * Returns the directory for the build of the current sources, which may not exist yet. If all inputs of an existing
 * build are unchanged then so is its module graph, and `deno info` does not run.
 */
export async function resolveBundle(
  host: HostEnvironment,
  kind: BundleKind,
): Promise<{ directory: string; inputs: string[] }> {
  const buildsDirectory = getBuildsDirectory(host.hostPaths);
  for (const { name } of listDirectory(buildsDirectory).filter(({ name }) => name.startsWith(kind))) {
    const inputs = tryRead(Deno.readTextFileSync, join(buildsDirectory, name, INPUTS_FILE))?.split("\n") ??
      [];
    const directory = await computeDirectory(host.hostPaths, kind, inputs);
    if (basename(directory) === name) return { directory, inputs };
  }
  const inputs = await listInputs(host, kind);
  return { directory: await computeDirectory(host.hostPaths, kind, inputs), inputs };
}
