import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ensureBundle } from "../../src/cli/build/bundle.ts";
import { createTestPaths } from "../support/planning.ts";
import { createHome } from "../support/server.ts";

const APPLICATION_FILES = {
  "app/deno.json": "{}",
  "app/src/sandbox/watchdog.ts": "export {};",
  "app/src/sandbox/worker.ts": "export {};",
  "app/src/sdk/mod.ts": 'export * from "../other/version.ts";',
  "app/src/other/version.ts": "export const version = 1;",
};

const buildRuntime = (home) =>
  ensureBundle({
    hostPaths: { ...createTestPaths(home), root: join(home.path, "app") },
    environment: Deno.env.toObject(),
  }, "runtime");
const listNames = (directory) => [...Deno.readDirSync(directory)].map(({ name }) => name).sort();

Deno.test("concurrent starts share one complete build, and write nothing beside the sources", async () => {
  await using home = await createHome({ files: APPLICATION_FILES });
  const bundles = await Promise.all([1, 2, 3].map(() => buildRuntime(home)));
  for (const bundle of bundles) bundle[Symbol.dispose]();
  const [{ directory }] = bundles;
  assert.deepEqual(listNames(dirname(directory)), [basename(directory)]);
  assert.deepEqual(listNames(directory), [
    "inputs.txt",
    "package.json",
    "sdk.js",
    "watchdog.js",
    "worker.js",
  ]);
  assert.deepEqual(listNames(join(home.path, "app")), ["deno.json", "src"]);
});

Deno.test("a failed build names its entry module and leaves no directory", async () => {
  await using home = await createHome({ files: { ...APPLICATION_FILES, "app/src/sdk/mod.ts": "export {" } });
  await assert.rejects(buildRuntime(home), /Cannot build src\/sdk\/mod.ts/);
  assert.deepEqual(listNames(join(home.path, "cache/builds")), []);
});

Deno.test("a change to an imported module in any directory causes a new build", async () => {
  await using home = await createHome({ files: APPLICATION_FILES });
  using _first = await buildRuntime(home);
  await home.write("app/src/other/version.ts", "export const version = 2;");
  using second = await buildRuntime(home);
  assert.match(await Deno.readTextFile(join(second.directory, "sdk.js")), /version = 2/);
});

Deno.test("a change to deno.lock causes a new build", async () => {
  await using home = await createHome({ files: APPLICATION_FILES });
  using first = await buildRuntime(home);
  await home.write("app/deno.lock", '{ "version": "5" }');
  using second = await buildRuntime(home);
  assert.notEqual(second.directory, first.directory);
});

Deno.test("a change outside the module graph reuses the build", async () => {
  await using home = await createHome({ files: APPLICATION_FILES });
  using first = await buildRuntime(home);
  await home.write("app/src/sdk/unused.ts", "export {};");
  using second = await buildRuntime(home);
  assert.equal(second.directory, first.directory);
});

Deno.test("a new build removes old builds, except one that is in use", async () => {
  await using home = await createHome({ files: APPLICATION_FILES });
  using running = await buildRuntime(home);
  const unusedDirectory = join(dirname(running.directory), "runtime-old");
  await Deno.mkdir(unusedDirectory);
  for (const directory of [running.directory, unusedDirectory]) await Deno.utime(directory, 0, 0);
  await home.write("app/src/other/version.ts", "export const version = 2;");
  using _next = await buildRuntime(home);
  assert.deepEqual([existsSync(running.directory), existsSync(unusedDirectory)], [true, false]);
});
