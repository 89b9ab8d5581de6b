import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { ROOT } from "../support/server.ts";

function runDeno(args) {
  const env = { ...Deno.env.toObject(), NO_COLOR: "1" };
  const { status, stdout, stderr } = spawnSync(Deno.execPath(), args, { cwd: ROOT, env, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

/** Returns the name, the source file and the JSDoc of each export of `bulkhead` and `bulkhead/testing`. */
function listExports() {
  const { nodes } = JSON.parse(runDeno(["doc", "--json", "src/sdk/mod.ts", "src/sdk/testing.ts"]));
  return Object.values(nodes).flatMap(({ symbols }) => symbols).map(({ name, declarations: [first] }) => ({
    name,
    file: first.location.filename,
    documentation: first.jsDoc?.doc ?? "",
  }));
}

let exports;
Deno.test.beforeAll(() => exports = listExports());

Deno.test("every export of the SDK has a JSDoc example that uses it", () => {
  assert.ok(exports.some(({ name }) => name === "testPlugin"));
  const undocumented = exports.filter(({ name, documentation }) =>
    !new RegExp(`\`\`\`ts\\n[^]*\\b${name}\\b[^]*\`\`\``).test(documentation)
  );
  assert.deepEqual(undocumented.map(({ name }) => name), []);
});

Deno.test("every JSDoc example of the SDK type-checks and runs", () => {
  const files = new Set(exports.map(({ file }) => file));
  const output = runDeno(["test", "--doc", "--allow-read", "--reporter=dot", ...files]);
  assert.match(output, new RegExp(`\\b${exports.length} passed`));
});
