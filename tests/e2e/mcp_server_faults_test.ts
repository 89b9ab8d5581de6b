/** Each fixture of tests/fixtures/mcp_servers/misbehaving harms only itself, and the operator learns why. */
import assert from "node:assert/strict";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createCommandEntry } from "../support/mcp_servers.ts";
import { startBulkhead, waitUntil } from "../support/server.ts";
import { assertToolFails, assertToolSucceeds } from "../support/tools.ts";

const FIXTURES = [
  "logs_on_stdout",
  "huge_line",
  "many_values",
  "crash_in_call",
  "endless_tools",
  "invalid_schemas",
  "exit_at_start",
];
const test = (name, fn) => Deno.test({ name, fn, ignore: SKIP_WITHOUT_LANDLOCK });
let server, alice;

Deno.test.beforeAll(async () => {
  if (SKIP_WITHOUT_LANDLOCK) return;
  const createEntry = (name, limits) => [name, createCommandEntry(`misbehaving/${name}.js`, { limits })];
  const mcp_servers = {
    ...Object.fromEntries([
      ...FIXTURES.map((name) => createEntry(name, {})),
      createEntry("hang_at_start", { timeout_seconds: 1 }),
      createEntry("blocked_call", { timeout_seconds: 4 }),
    ]),
    missing: { command: "no-such-program" },
    healthy: createCommandEntry("kit.js"),
  };
  server = await startBulkhead({ config: { mcp_servers } });
  alice = server.as("alice");
  await assertToolSucceeds(alice, "healthy__count");
});
Deno.test.afterAll(() => server?.[Symbol.asyncDispose]());

const getStatus = async (name) =>
  (await server.as("admin").get("/api/extensions")).body.find((status) => status.name === name);
const waitForExit = (name) => waitUntil(async () => (await getStatus(name)).last_exit);

async function assertLoadFailed(name, expectedError) {
  const { state, error } = await getStatus(name);
  assert.equal(state, "failed");
  assert.match(error, expectedError);
}

test("lines on stdout that are not JSON-RPC are logged and ignored", async () => {
  assert.equal(await assertToolSucceeds(alice, "logs_on_stdout__run"), "ok");
  await server.waitForLog(/not JSON-RPC.*logs_on_stdout.*handling a call/);
});

test("a huge line ends its server", async () => {
  await assertToolFails(alice, "huge_line__run");
  assert.equal(await waitForExit("huge_line"), "a message exceeds 16 MiB");
});

test("a message with too many values ends its server", async () => {
  await assertToolFails(alice, "many_values__run");
  assert.equal(await waitForExit("many_values"), "a message has more than 250000 JSON values");
});

test("a crash fails the call and logs the last output, and the next call gets a new process", async () => {
  await assertToolFails(alice, "crash_in_call__run", { crash: true });
  await server.waitForLog(/plugin call failed.*it crashed\. Its last output:\\nfatal: the index is corrupt/);
  assert.equal(await assertToolSucceeds(alice, "crash_in_call__run"), "ok");
});

test("a server that is blocked after a timeout is replaced", async () => {
  await assertToolFails(alice, "blocked_call__run", { block: true });
  assert.equal(await waitForExit("blocked_call"), "it did not answer for 1 s");
  assert.equal(await assertToolSucceeds(alice, "blocked_call__run"), "ok");
});

test("a hang at start-up fails the load", () =>
  assertLoadFailed("hang_at_start", /did not answer initialize and tools\/list within 1 s/));

test("an exit at start-up fails the load with the server's output", () =>
  assertLoadFailed("exit_at_start", /did not start: it crashed\. Its last output:\nSet API_URL first\./));

test("an endless list of tools fails the load", () =>
  assertLoadFailed("endless_tools", /more than 1000 tools/));

test("a missing program fails the load", () =>
  assertLoadFailed("missing", /"no-such-program" is not on PATH/));

test("a tool with an invalid schema is skipped with a reason, and the server's other tools serve", async () => {
  assert.deepEqual((await getStatus("invalid_schemas")).tools, ["invalid_schemas__run"]);
  assert.equal(await assertToolSucceeds(alice, "invalid_schemas__run"), "ok");
  for (const name of ["not_object", "bad_required", "cycle"]) {
    await server.waitForLog(new RegExp(`tool \\\\"${name}\\\\" is skipped: .*inputSchema`));
  }
});

test("another server keeps its process throughout", async () => {
  assert.equal(await assertToolSucceeds(alice, "healthy__count"), "2");
});
