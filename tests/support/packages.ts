/** Plugin packages for the tests of `bulkhead plugins`, as directories and as git repositories. */
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { cp } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parse } from "yaml";

/** Writes `files` under `directory`. A value that is not a string is written as JSON. */
export async function writeFiles(directory, files) {
  for (const [name, content] of Object.entries(files)) {
    await Deno.mkdir(dirname(join(directory, name)), { recursive: true });
    const text = typeof content === "string" ? content : JSON.stringify(content);
    await Deno.writeTextFile(join(directory, name), text, { mode: 0o755 });
  }
  return directory;
}

/** A package whose action `answer` returns the expression `answer`. `before` runs on import. */
export function createPackageFiles(
  name,
  { version = "1.0.0", permissions = {}, before = "", answer = `"${version}"` } = {},
) {
  return {
    "plugin.json": { name, version, extensions: { bulkhead: { entry: "./mod.ts", permissions } } },
    "mod.ts": `${before}
      export function install(host, config) {
        host.plugin({
          namespace: "${name}",
          title: "${name}",
          enabled: config.enabled === true,
          backend: [
            { name: "answer", handler: async (payload, { store }) => ${answer} },
            { name: "crash", handler: () => process.kill(process.pid, "SIGKILL") },
          ],
        });
      }`,
  };
}

/** Writes such a package beside the home, or over the one that is there, and returns its directory. */
export const writePackage = (home, name, options = {}) =>
  writeFiles(join(home.root, name), createPackageFiles(name, options));

export const readConfigText = (home) => Deno.readTextFile(join(home.path, "config.yaml"));
export const readConfigEntry = async (home, name) =>
  parse(await readConfigText(home)).plugins?.find((entry) => entry.name === name);
const listEntries = (directory, options) => existsSync(directory) ? readdirSync(directory, options) : [];
export const listSnapshots = (home, name) =>
  listEntries(join(home.path, "plugins", name), { withFileTypes: true }).filter((entry) =>
    entry.isDirectory()
  );

/** Sets `enabled` of the first entry without a command. An upgrade of a disabled plugin skips the test load. */
export async function setFirstEntryEnabled(home, enabled) {
  await home.configure((await readConfigText(home)).replace(/enabled: \w+/, `enabled: ${enabled}`));
}

/** Upgrades the first entry, which is named `name` and enabled, without the test load. */
export async function upgradeWithoutTestLoad(home, name) {
  await setFirstEntryEnabled(home, false);
  await home.run(["plugins", "upgrade", name, "--yes"]);
  await setFirstEntryEnabled(home, true);
}

/**
 * Returns a function like `buildHome` that calls it only once. Later calls restore a copy of the home's files at the
 * same path, since a config has absolute paths, so dispose of each result before the next call. Call it at top level.
 */
export function cacheHome(buildHome) {
  const options = { recursive: true, verbatimSymlinks: true };
  let home;
  const getCopyPath = () => `${home.root}-copy`;
  Deno.test.afterAll(() => home && Deno.remove(getCopyPath(), { recursive: true }));
  return async () => {
    if (home) await cp(getCopyPath(), home.root, options);
    else {
      home = await buildHome();
      await cp(home.root, getCopyPath(), options);
    }
    return home;
  };
}

/** The config text and the installed paths, for asserting that a command changed nothing. */
export async function readHomeState(home) {
  return [await readConfigText(home), listEntries(join(home.path, "plugins"), { recursive: true }).sort()];
}

/** Runs a command that must fail with this message, and leave the config and the snapshots as they were. */
export async function assertRefused(home, args, message, options = {}) {
  const before = await readHomeState(home);
  const result = await home.cli(args, options);
  assert.match(result.stderr, message);
  assert.equal(result.code, 1);
  assert.deepEqual(await readHomeState(home), before);
  return result;
}

export async function runGit(cwd, ...args) {
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  const { success, stdout, stderr } = await new Deno.Command("git", { args: [...identity, ...args], cwd })
    .output();
  assert.ok(success, new TextDecoder().decode(stderr));
  return new TextDecoder().decode(stdout).trim();
}

/** Commits all that is in `directory`, and returns the commit's id. */
export async function commitAll(directory) {
  await runGit(directory, "init", "--quiet");
  await runGit(directory, "add", "--all");
  await runGit(directory, "commit", "--quiet", "--message=version");
  return await runGit(directory, "rev-parse", "HEAD");
}
