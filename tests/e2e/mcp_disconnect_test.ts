/** Clients that disconnect from `/mcp` while their calls run. */
import assert from "node:assert/strict";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createCommandEntry } from "../support/mcp_servers.ts";
import { startBulkhead } from "../support/server.ts";
import { assertToolSucceeds } from "../support/tools.ts";

/** Around the time at which a slow call's response starts. */
const DELAYS_MS = Array.from({ length: 24 }, (_, index) => 90 + 2 * index);

/** Deno notices this disconnect only when a write fails, because the body takes several reads. */
async function callAndDisconnect(server, delayMs) {
  const params = { name: "kit__sleep", arguments: { delayMs, padding: "x".repeat(60_000) } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const { host, hostname, port } = new URL(server.url);
  const connection = await Deno.connect({ hostname, port: Number(port) });
  const request = `POST /mcp HTTP/1.1\r\nhost: ${host}\r\nauthorization: Bearer ${server.tokens.alice}\r\n` +
    `content-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
  await new Blob([request]).stream().pipeTo(connection.writable);
}

Deno.test({
  name: "a result for a client that has disconnected is discarded without an error",
  ignore: SKIP_WITHOUT_LANDLOCK,
  async fn() {
    await using server = await startBulkhead({
      config: { mcp_servers: { kit: createCommandEntry("kit.js") } },
    });
    const alice = server.as("alice");
    await assertToolSucceeds(alice, "kit__count");
    for (const delayMs of DELAYS_MS) await callAndDisconnect(server, delayMs);
    await assertToolSucceeds(alice, "kit__sleep", { delayMs: 500 });
    assert.equal(await assertToolSucceeds(alice, "kit__count"), "2");
    assert.deepEqual(server.readLogs().filter(({ level }) => level === "error"), []);
  },
});
