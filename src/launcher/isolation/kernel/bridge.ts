/**
 * `bridge.ts SOCKET PORT PROGRAM ARGUMENTS... REQUEST` runs in the private network namespace of a `command` server. It
 * relays each connection to 127.0.0.1:PORT, unread, to the egress socket. `PROGRAM` is the confinement step, which it
 * starts once it listens.
 * @module
 */
import type { ConfinementRequest } from "./confine.ts";

const [path, port, program, ...stepArgs] = Deno.args as [string, string, string, ...string[]];

async function copyStream(source: Deno.Conn, destination: Deno.Conn): Promise<void> {
  await source.readable.pipeTo(destination.writable, { preventClose: true });
  await destination.closeWrite();
}

async function relayConnection(client: Deno.TcpConn): Promise<void> {
  client.setNoDelay(true);
  using _client = client;
  using proxy = await Deno.connect({ transport: "unix", path });
  // The proxy may still answer after the client has stopped sending.
  copyStream(client, proxy).catch(() => {});
  await copyStream(proxy, client);
}

const listener = Deno.listen({ hostname: "127.0.0.1", port: Number(port) });
const request: ConfinementRequest = { ...JSON.parse(stepArgs.pop()!), parentPid: Deno.pid };
const step = new Deno.Command(program, { args: [...stepArgs, JSON.stringify(request)] }).spawn();
Deno.permissions.revokeSync({ name: "run" });
step.status.then(({ code }) => Deno.exit(code));
// A failure closes that connection, which is how the server learns of it.
for await (const client of listener) relayConnection(client).catch(() => {});
