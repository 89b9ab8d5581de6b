import assert from "node:assert/strict";
import { createFaultsEntry, createProbeEntry } from "../support/faults.ts";
import { getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";
import {
  ACTION_REQUEST_LINE,
  assertLargeActionSucceeds,
  LARGE_ASSET_FILES,
  openRawRequest,
  openStalledDownloads,
  openStalledUploads,
} from "../support/slow_clients.ts";

const KIB = 1024;
let server;

Deno.test.beforeAll(async () => {
  const highMemoryEntry = createFaultsEntry({ memory_mb: 4096, processes: 1 }, {
    name: "high_memory",
    use: `${getFixturePath("faults")}:twin`,
    config: { namespace: "high_memory" },
  });
  server = await startBulkhead({
    config: { plugins: [createProbeEntry(), createFaultsEntry(), highMemoryEntry, { use: "./large" }] },
    files: LARGE_ASSET_FILES,
  });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

Deno.test("a body whose Content-Length exceeds the limit gets 413", async () => {
  using declared = await openRawRequest(server, ACTION_REQUEST_LINE, `content-length: ${2 ** 40}`);
  assert.equal(await declared.readStatus(), 413);
});

Deno.test("a chunked body that never ends gets 413", async () => {
  using endless = await openRawRequest(server, ACTION_REQUEST_LINE, "transfer-encoding: chunked");
  let status;
  const response = endless.readStatus().then((code) => status = code);
  for (let count = 0; !status && count < 2000; count++) {
    await Promise.race([
      response,
      endless.sendText(`1000\r\n${"[".repeat(4096)}\r\n`).catch(() => response),
    ]);
  }
  assert.equal(await response, 413);
});

Deno.test("a user's stalled uploads block no other user, and free their slots when they disconnect", async () => {
  using clients = new DisposableStack();
  await openStalledUploads(server, clients);
  await assertLargeActionSucceeds(server.as("bob"));
  clients.dispose();
  await assertLargeActionSucceeds(server.as("alice"));
});

Deno.test("clients that do not read a 4 MiB download block no other user", async () => {
  using clients = new DisposableStack();
  await openStalledDownloads(server, clients);
  await assertLargeActionSucceeds(server.as("bob"));
});

/** Stops the sandbox with SIGSTOP, and sends 200 large calls. `statuses` grows as their responses arrive. */
async function floodStoppedSandbox(user, namespace) {
  const pid = (await user.action(namespace, "pid")).body;
  const statuses = [];
  Deno.kill(pid, "SIGSTOP");
  const body = JSON.stringify({ pad: "x".repeat(250 * KIB) });
  const responses = Array.from(
    { length: 200 },
    async () => statuses.push((await user.action(namespace, "pid", body)).status),
  );
  return { pid, statuses, responses };
}

Deno.test("a sandbox that stops reading is sent a bounded amount, and another process serves the other calls", async () => {
  const { pid, statuses, responses } = await floodStoppedSandbox(server.as("alice"), "faults");
  // The input budget of a 256 MB process admits fewer than 50 of these bodies.
  await waitUntil(() => statuses.length > 150);
  Deno.kill(pid, "SIGCONT");
  await Promise.all(responses);
  assert.deepEqual(new Set(statuses), new Set([200]));
});

Deno.test("calls past 32 MiB of unread input get 503, however large memory_mb is", async () => {
  const { pid, statuses, responses } = await floodStoppedSandbox(server.as("alice"), "high_memory");
  await waitUntil(() => statuses.length >= 50);
  assert.deepEqual(new Set(statuses), new Set([503]));
  Deno.kill(pid, "SIGCONT");
  await Promise.all(responses);
  assert.deepEqual(new Set(statuses), new Set([503, 200]));
});
