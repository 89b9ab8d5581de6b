import assert from "node:assert/strict";
import { join } from "node:path";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { startBulkhead } from "../support/server.ts";

const PLUGIN = `
import fs from "node:fs";
import { DatabaseSync } from "node:sqlite";
const operations = {
  append: (path) => fs.appendFileSync(path, "line"),
  write: (path, mode) => fs.writeFileSync(path, "text", { mode }),
  chmod: (path, mode) => fs.promises.chmod(path, mode),
  fill_temporary_table: (path) =>
    new DatabaseSync(path).exec("CREATE TEMP TABLE large AS SELECT randomblob(8000000)"),
};
export const install = (host) => host.plugin({
  namespace: "files",
  title: "Files",
  enabled: true,
  backend: Object.entries(operations).map(([name, run]) => ({
    name,
    handler: ({ path, mode }) => Promise.try(run, path, mode).then(() => ({}), (error) => ({ error: String(error) })),
  })),
});`;

let server;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({
    files: { "files.ts": PLUGIN, "in/note": "", "out/file": "", "out/directory/file": "" },
    config: { plugins: [{ use: "files.ts", permissions: { read: ["in", "out"], write: ["out"] } }] },
  });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const resolvePath = (name) => join(server.home.path, name);
const getMode = (name) => Deno.statSync(resolvePath(name)).mode & 0o777;
const runOperation = async (operation, name, mode) =>
  (await server.as("alice").action("files", operation, { path: resolvePath(name), mode })).body;

Deno.test("appendFileSync writes to a write grant", async () => {
  assert.deepEqual(await runOperation("append", "out/log"), {});
  assert.equal(await Deno.readTextFile(resolvePath("out/log")), "line");
});

Deno.test("writeFileSync applies its mode in a write grant", async () => {
  assert.deepEqual(await runOperation("write", "out/secret", 0o600), {});
  assert.equal(getMode("out/secret"), 0o600);
});

for (const [name, mode] of [["out/file", 0o640], ["out/directory", 0o700]]) {
  Deno.test(`chmod sets the mode of ${name} in a write grant`, async () => {
    assert.deepEqual(await runOperation("chmod", name, mode), {});
    assert.equal(getMode(name), mode);
  });
}

Deno.test("chmod is denied in a read grant", async () => {
  assert.match((await runOperation("chmod", "in/note", 0o777)).error, /Requires write/);
});

Deno.test(
  "chmod does not follow a link out of a write grant",
  { ignore: SKIP_WITHOUT_LANDLOCK },
  async () => {
    await Deno.symlink(resolvePath("in/note"), resolvePath("out/link"));
    assert.match((await runOperation("chmod", "out/link", 0o777)).error, /EACCES/);
    assert.notEqual(getMode("in/note"), 0o777);
  },
);

Deno.test("node:sqlite creates a temporary file for a table that exceeds its cache", async () => {
  assert.deepEqual(await runOperation("fill_temporary_table", "out/database"), {});
});
