/** The exit codes and output streams of `audit --check`. `tests/unit/audit_check_test.ts` has the comparison's rules. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { upgradeWithoutTestLoad, writePackage } from "../support/packages.ts";
import { createHome } from "../support/server.ts";

const FILES = { "app.ts": "", "other.ts": "", "extensions/loose.ts": "" };
const CONFIG = { plugins: [{ use: "app.ts", permissions: { read: ["reports"] } }] };

let baseline;
Deno.test.beforeAll(async () => {
  await using home = await createHome({ config: CONFIG, files: FILES });
  baseline = await home.run(["audit", "--json"]);
});

/** Checks `config` against a baseline of `CONFIG`, which was made in another home. */
async function checkConfig(config, { files = {}, args = [] } = {}) {
  await using home = await createHome({ config, files: { ...FILES, "baseline.json": baseline, ...files } });
  return await home.cli(["audit", "--check", join(home.path, "baseline.json"), ...args]);
}

Deno.test("an equal config passes in another home", async () => {
  const { code, stdout } = await checkConfig(CONFIG, { args: ["--strict"] });
  assert.match(stdout, /^No access has grown/);
  assert.equal(code, 0);
});

Deno.test("the check fails on more access", async () => {
  const { code, stdout, stderr } = await checkConfig({ plugins: [...CONFIG.plugins, { use: "other.ts" }] });
  assert.match(stderr, /^Access has grown/);
  assert.match(stdout, /^More access:\n +plugin other is new/);
  assert.equal(code, 1);
});

Deno.test("a changed digest fails with --strict", async () => {
  const { code, stderr } = await checkConfig(CONFIG, {
    files: { "app.ts": "// changed" },
    args: ["--strict"],
  });
  assert.match(stderr, /^Plugin code has changed/);
  assert.equal(code, 1);
});

Deno.test("an upgrade from the same source passes", async () => {
  await using home = await createHome({ config: "plugins: []\n" });
  await home.run(["plugins", "install", await writePackage(home, "app"), "--yes"]);
  await home.write("baseline.json", await home.run(["audit", "--json"]));
  await writePackage(home, "app", { version: "2.0.0" });
  await upgradeWithoutTestLoad(home, "app");
  assert.match(await home.run(["audit", "--check", join(home.path, "baseline.json")]), /^Changed code:/);
});
