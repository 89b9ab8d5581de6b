import assert from "node:assert/strict";
import { startBulkhead } from "../support/server.ts";
import { assertToolSucceeds } from "../support/tools.ts";

/** Forty files, of which the first are the slowest. Each contains the number of reads in flight when it was read. */
const createSlowMountSource = (prefix) => `
  let reading = 0;
  export const install = (host) => host.registerBackendRoute("${prefix}", {
    ls: () => Array.from({ length: 40 }, (_, index) => ({ path: "/" + (10 + index), isDir: false })),
    async read(path) {
      const text = "reading " + ++reading;
      await new Promise((resolve) => setTimeout(resolve, (50 - path.slice(1)) / 4));
      reading--;
      return text;
    },
    write() {},
  });`;

Deno.test("grep reads several files at once, in order, and stays within a plugin's concurrency", async () => {
  const permissions = { agent: ["routes"] };
  await using server = await startBulkhead({
    files: { "wide.ts": createSlowMountSource("/wide/"), "narrow.ts": createSlowMountSource("/narrow/") },
    config: {
      plugins: [{ use: "./wide.ts", permissions }, {
        use: "./narrow.ts",
        permissions,
        limits: { concurrency: 2 },
      }],
    },
  });
  async function getMaxConcurrentReads(path) {
    const lines = (await assertToolSucceeds(server.as("alice"), "grep", { path, pattern: "reading" })).split(
      "\n",
    );
    const paths = Array.from({ length: 40 }, (_, index) => `${path}/${10 + index}`);
    assert.deepEqual(lines.map((line) => line.split(":")[0]), paths);
    return Math.max(...lines.map((line) => Number(line.split(" ")[1])));
  }
  const wide = await getMaxConcurrentReads("/wide");
  assert.ok(wide > 1 && wide <= 16, `${wide} reads at once`);
  assert.equal(await getMaxConcurrentReads("/narrow"), 1);
});
