import assert from "node:assert/strict";
import { callLedger, createLedgerConfig } from "../support/ledger.ts";
import { findGatewayProcess, SKIP_WITHOUT_PROCFS, waitUntilIdle } from "../support/processes.ts";
import { createHome, seedUsers, sleep, startServer, waitUntil } from "../support/server.ts";
import { wrapCommands } from "../support/wrap_commands.ts";

const DESCRIPTOR_LIMIT = 1024;
const CONNECTION_COUNT = 1100;

/** Resolves to a new connection, or to `undefined` if it is refused. */
function tryConnect(server) {
  const { hostname, port } = new URL(server.url);
  return Deno.connect({ hostname, port: Number(port) }).catch(() => undefined);
}

/** Opens idle connections until the server has no descriptor left. Those past the limit may be refused. */
async function exhaustDescriptors(server) {
  const descriptorDirectory = `/proc/${findGatewayProcess(server).pid}/fd`;
  const connections = [];
  await waitUntil(async () => {
    for (let index = 0; index < CONNECTION_COUNT; index++) {
      const connection = await tryConnect(server);
      if (!connection) break;
      connections.push(connection);
    }
    await sleep(200);
    // The listening socket's descriptor is free between two attempts to bind it.
    return [...Deno.readDirSync(descriptorDirectory)].length >= DESCRIPTOR_LIMIT - 1;
  });
  return { connections, [Symbol.dispose]: () => connections.splice(0).forEach((opened) => opened.close()) };
}

/** Sends one request on an established `connection`, and returns the response's status code. */
async function sendRequest(server, connection, method, path, body = "") {
  const headers =
    `host: ${new URL(server.url).host}\r\nauthorization: Bearer ${server.as("alice").token}\r\n` +
    `content-type: application/json\r\ncontent-length: ${body.length}`;
  await connection.write(new TextEncoder().encode(`${method} ${path} HTTP/1.1\r\n${headers}\r\n\r\n${body}`));
  const buffer = new Uint8Array(4096);
  await connection.read(buffer);
  return Number(new TextDecoder().decode(buffer).split(" ")[1]);
}

/** Uses a new connection each time: `fetch` would reuse one, which works without a listening socket. */
function waitUntilReady(server) {
  return waitUntil(async () => {
    using connection = await tryConnect(server);
    return connection && await sendRequest(server, connection, "GET", "/readyz").catch(() => {}) === 200;
  }, "a new connection to be served");
}

/** Starts a server whose limit is `DESCRIPTOR_LIMIT`. */
async function startLimitedServer(home) {
  const tokens = await seedUsers(home);
  wrapCommands(home, ["sh", "-c", `ulimit -n ${DESCRIPTOR_LIMIT} && exec "$@"`, "sh"]);
  return await startServer(home, { tokens });
}

Deno.test("a server at its file descriptor limit", { ignore: SKIP_WITHOUT_PROCFS }, async (t) => {
  await using home = await createHome({ config: createLedgerConfig() });
  await using server = await startLimitedServer(home);
  using idle = await exhaustDescriptors(server);

  await t.step("serves its first write and read on established connections", async () => {
    const path = "/api/plugins/test.ledger/actions/set";
    const body = JSON.stringify({ key: "during", value: "kept" });
    assert.equal(await sendRequest(server, idle.connections[0], "POST", path, body), 200);
    assert.equal(await sendRequest(server, idle.connections[1], "GET", "/api/threads"), 200);
  });

  await t.step("logs the cause", async () => {
    assert.match((await server.waitForLog(/cannot accept connections/)).error, /Too many open files/);
  });

  await t.step("does not busy-wait", async () => void await waitUntilIdle(server));

  await t.step("accepts connections on the same port once the idle ones close", async () => {
    idle[Symbol.dispose]();
    await waitUntilReady(server);
    assert.equal(await callLedger(server.as("alice"), "get", { key: "during" }), "kept");
  });

  await t.step("recovers a second time", async () => {
    (await exhaustDescriptors(server))[Symbol.dispose]();
    await waitUntilReady(server);
  });
});

Deno.test(
  "a server at its file descriptor limit stops cleanly on SIGTERM",
  { ignore: SKIP_WITHOUT_PROCFS },
  async () => {
    await using home = await createHome({ config: createLedgerConfig() });
    await using server = await startLimitedServer(home);
    using _idle = await exhaustDescriptors(server);
    assert.equal((await server.stop()).code, 0);
  },
);
