/** Changes how the launcher of a test home confines its sandboxes, from outside the product. */
import { getFixturePath, ROOT, shouldSkipSuite } from "./server.ts";
import { wrapCommands } from "./wrap_commands.ts";

function readLandlockAbi() {
  if (Deno.build.os !== "linux") return 0;
  const args = ["run", "--no-config", "--allow-ffi", `${ROOT}/src/launcher/isolation/kernel/confine.ts`];
  const { stdout } = new Deno.Command(Deno.execPath(), { args }).outputSync();
  return JSON.parse(new TextDecoder().decode(stdout)).landlockAbi;
}

export const LANDLOCK_ABI = readLandlockAbi();
export const SKIP_WITHOUT_LANDLOCK = shouldSkipSuite("Landlock", LANDLOCK_ABI > 0);

/** Preloads `fixture` into every later command of `home`. */
function preloadFixture(home, fixture, ...variables) {
  const { argv } = home;
  home.argv = (args) => argv(args).toSpliced(2, 0, `--preload=${getFixturePath(fixture)}`);
  wrapCommands(home, ["env", ...variables]);
}

/** Gives the sandboxes of `home` every Deno permission, and the rules of Landlock ABI `abi`. */
export function removeDenoPermissions(home, abi = LANDLOCK_ABI) {
  preloadFixture(home, "kernel/remove_permissions.ts", `TEST_LANDLOCK_ABI=${abi}`);
}

export const denyFfi = (home) => preloadFixture(home, "kernel/deny_ffi.ts");
