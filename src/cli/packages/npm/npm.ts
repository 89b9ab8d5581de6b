/** Fetches from npm registries with Deno's own client, so that `npm` need not be installed. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { type ProgressOptions, runProgram } from "../../run_program.ts";

/** The lines of the operator's `.npmrc` that say which registry serves which packages. None contains a token. */
export function readRegistryLines(): string[] {
  const path = join(Deno.env.get("HOME") ?? "", ".npmrc");
  const lines = existsSync(path) ? Deno.readTextFileSync(path).split(/\r?\n/) : [];
  return lines.filter((line) => /^\s*(@[^:\s]+:)?registry\s*=/.test(line));
}

/** In a lock, a package's version is followed by those of its peers. */
export const parsePinnedVersion = (pin: unknown): string => String(pin).split("_")[0]!;

function runDeno(
  directory: string,
  args: string[],
  { signal, onProgress }: ProgressOptions,
): Promise<string> {
  let downloadCount = 0;
  return runProgram(Deno.execPath(), {
    args: [...args, "--config", "deno.json"],
    cwd: directory,
    env: { DENO_DIR: directory, DENO_NO_UPDATE_CHECK: "1", NO_COLOR: "1", RUST_BACKTRACE: "0" },
    signal,
    errorPrefix: "Could not fetch from the npm registry",
    onLine(line) {
      const isDownload = line.startsWith("Download ");
      if (isDownload) onProgress?.(`${++downloadCount} fetched`);
      return isDownload;
    },
  });
}

/**
 * Runs `deno install` in `directory`, which is also its `DENO_DIR`, for `imports` and `packageJson` only. There is no
 * `node_modules`: so no install script can run, and no link is made under a name that a package chose.
 */
export async function runDenoInstall(
  directory: string,
  imports: Record<string, string>,
  packageJson: JsonObject,
  progress: ProgressOptions,
  ...flags: string[]
): Promise<void> {
  // An empty workspace keeps Deno from looking for another in ancestor directories.
  const denoJson = { imports, nodeModulesDir: "none", workspace: [] };
  await Deno.writeTextFile(join(directory, "deno.json"), JSON.stringify(denoJson));
  await Deno.writeTextFile(join(directory, "package.json"), JSON.stringify(packageJson));
  await runDeno(directory, ["install", ...flags], progress);
}

/** Unpacks one package under the empty directory `workDirectory`, and returns its path. */
export async function fetchNpm(
  { name, range }: { name: string; range: string },
  workDirectory: string,
  progress: ProgressOptions,
): Promise<string> {
  const plugin = `npm:${name}@${range}`;
  // Bulkhead is on no registry, so a package of that name is a third party's. Override it with the plugin.
  await runDenoInstall(
    workDirectory,
    {},
    { dependencies: { plugin }, overrides: { bulkhead: plugin } },
    progress,
  );
  const { specifiers } = JSON.parse(await Deno.readTextFile(join(workDirectory, "deno.lock")));
  const version = parsePinnedVersion(Object.values(specifiers)[0]);
  const { npmPackages } = JSON.parse(
    await runDeno(workDirectory, ["info", "--json", "package.json"], progress),
  );
  const packages = Object.values<Record<"name" | "version" | "localPath", string>>(npmPackages);
  return packages.find((entry) => entry.name === name && entry.version === version)!.localPath;
}
