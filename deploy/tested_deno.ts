/** A copy of the tested Deno, for hosts whose own is older. This module must run on those: Deno 2.5 or later. */
import { dirname, join } from "node:path";
import { runProgram } from "../src/cli/run_program.ts";
import { MINIMUM_DENO_VERSION } from "../src/launcher/deno_version.ts";

const ROOT = join(import.meta.dirname!, "..");
const TESTED_DENO = join(ROOT, "dist", `deno-${MINIMUM_DENO_VERSION}`);
/** With these a host takes over the first `Deno.serve` of a process. They are meant for the entry process only. */
const HOST_VARIABLES = /^DENO_(SERVE_ADDRESS|AUTO_SERVE|TRUST_PROXY_HEADERS|UNSTABLE_\w+)$/;

/** Downloads the executable from the Deno project's npm package. Deno verifies the package's checksum. */
export async function fetchTestedDeno(): Promise<void> {
  const name = `@deno/linux-${Deno.build.arch === "aarch64" ? "arm64" : "x64"}-glibc`;
  const directory = await Deno.makeTempDir();
  try {
    await runProgram(Deno.execPath(), {
      args: ["cache", "--no-config", "--node-modules-dir=auto", `npm:${name}@${MINIMUM_DENO_VERSION}`],
      cwd: directory,
      env: { DENO_DIR: directory, RUST_BACKTRACE: "0" },
      errorPrefix: `Could not fetch Deno ${MINIMUM_DENO_VERSION}`,
    });
    await Deno.mkdir(dirname(TESTED_DENO), { recursive: true });
    await Deno.copyFile(join(directory, "node_modules", name, "deno"), TESTED_DENO);
    await Deno.chmod(TESTED_DENO, 0o755);
  } finally {
    await Deno.remove(directory, { recursive: true });
  }
}

/** Runs a module of this directory with every permission. */
export function spawnTestedDeno(
  module: string,
  args: string[],
  options: Deno.CommandOptions = {},
  denoFlags: string[] = [],
): Deno.ChildProcess {
  const variables = Object.entries(Deno.env.toObject()).filter(([name]) => !HOST_VARIABLES.test(name));
  try {
    return new Deno.Command(TESTED_DENO, {
      args: ["run", "--quiet", "--allow-all", ...denoFlags, join(ROOT, "deploy", module), ...args],
      clearEnv: true,
      env: Object.fromEntries(variables),
      ...options,
    }).spawn();
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    console.error(
      `Bulkhead requires Deno ${MINIMUM_DENO_VERSION} or later, but this host has Deno ${Deno.version.deno} and ` +
        `${TESTED_DENO} is missing. Build with "deno run -A deploy/prepare.ts" on this host's Deno, and ship dist/.`,
    );
    Deno.exit(1);
  }
}
