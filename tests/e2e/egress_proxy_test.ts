/** A plugin that tries to obtain or misdirect the credential of its connection. */
import assert from "node:assert/strict";
import { join } from "node:path";
import {
  addProbe,
  callProbe,
  createEgressSetup,
  findEgressProcess,
  getEgressSocket,
} from "../support/egress.ts";
import { LANDLOCK_ABI } from "../support/kernel.ts";
import { SKIP_WITHOUT_PROCFS, waitUntilIdle } from "../support/processes.ts";
import { seedUsers, startServer, waitUntil } from "../support/server.ts";
import { createCertificate, isOpensslMissing } from "../support/tls_server.ts";
import { startUpstream } from "../support/upstream.ts";

/** With characters that URLs, JSON and `String.replace` treat specially. */
const SECRET = 'tok/3n+$&"=9f8e7d6c5b4a';
const KEY = "query/key+1a2b3c4d";
const ignore = isOpensslMissing() || SKIP_WITHOUT_PROCFS;
const cleanup = new AsyncDisposableStack();
let server,
  config,
  api,
  other,
  plain,
  ungranted,
  untrusted,
  websocketAddress,
  placeholder,
  keyPlaceholder,
  headers;

const test = (name, fn) => Deno.test({ name, ignore, sanitizeOps: false, sanitizeResources: false, fn });
const inspectProbe = (connection = "api", namespace = "probe") =>
  callProbe(server.as("alice"), namespace, "inspect", { connection });
const hasSecret = (value) => /9f8e7d6c5b4a|1a2b3c4d/.test(JSON.stringify(value));

/** Every use also checks that the plugin saw no credential. */
async function callProbeAction(action, payload) {
  const result = await callProbe(server.as("alice"), "probe", action, payload);
  assert.ok(!hasSecret(result), JSON.stringify(result));
  return result;
}

async function sendRaw(...texts) {
  return (await callProbeAction("raw", { path: getEgressSocket((await inspectProbe()).pid), texts })).answers;
}

const formatRequest = (target, host = api.address) =>
  `GET ${target} HTTP/1.1\r\nhost: ${host}\r\nauthorization: Bearer ${placeholder}\r\n\r\n`;

Deno.test.beforeAll(async () => {
  if (ignore) return;
  const { home, upstreams, caFile } = await createEgressSetup(cleanup, 3);
  [api, other, ungranted] = upstreams;
  plain = cleanup.use(await startUpstream());
  untrusted = cleanup.use(await startUpstream(createCertificate(home.root, "unknown-ca")));
  const websocketServer = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const { socket, response } = Deno.upgradeWebSocket(request);
    socket.onopen = () => socket.send("hello");
    return response;
  });
  websocketAddress = `127.0.0.1:${cleanup.use(websocketServer).addr.port}`;
  config = {
    connections: {
      api: {
        origins: [api.origin, untrusted.origin, `https://localhost:${api.port}`],
        scope: "shared",
        value: "$API_TOKEN",
      },
      keyed: { origins: [plain.origin], scope: "shared", query: "api_key", value: ` ${KEY}\n` },
    },
    plugins: [
      {
        ...await addProbe(home, "probe", {
          connections: ["api", "keyed"],
          net: [other.address, websocketAddress],
        }),
        limits: { processes: 1 },
      },
      await addProbe(home, "neighbor", { connections: ["keyed"], net: [api.address] }),
    ],
  };
  await home.configure(config);
  const env = { API_TOKEN: SECRET, NODE_EXTRA_CA_CERTS: caFile };
  server = cleanup.use(await startServer(home, { tokens: await seedUsers(home), env }));
  placeholder = (await inspectProbe()).placeholder;
  keyPlaceholder = (await inspectProbe("keyed")).placeholder;
  headers = { authorization: `Bearer ${placeholder}` };
});
Deno.test.afterAll(() => cleanup.disposeAsync());

for (const client of ["fetch", "node"]) {
  test(`with ${client}, the origin gets the credential and the plugin gets the placeholder back`, async () => {
    const { text } = await callProbeAction(client, { url: `${api.origin}/a?b=1`, method: "DELETE", headers });
    assert.equal(api.requests.at(-1).headers.authorization, `Bearer ${SECRET}`);
    assert.equal(JSON.parse(text).headers.authorization, headers.authorization);
    assert.equal(JSON.parse(text).url, "/a?b=1");
  });

  test(`with ${client}, only the named query parameter gets the credential`, async () => {
    const url = `${plain.origin}/${keyPlaceholder}?q=${keyPlaceholder}&api_key=${keyPlaceholder}&r=a%20b`;
    await callProbeAction(client, { url, headers: { authorization: keyPlaceholder } });
    const request = plain.requests.at(-1);
    assert.equal(
      request.url,
      `/${keyPlaceholder}?q=${keyPlaceholder}&api_key=${encodeURIComponent(KEY)}&r=a%20b`,
    );
    assert.equal(request.headers.authorization, keyPlaceholder);
  });

  test(`with ${client}, another port of the host gets only the placeholder`, async () => {
    assert.equal((await callProbeAction(client, { url: other.origin, headers })).status, 200);
    assert.equal(other.requests.at(-1).headers.authorization, headers.authorization);
  });

  test(`with ${client}, an address that is not granted is refused`, async () => {
    assert.match(
      (await callProbeAction(client, { url: ungranted.origin, headers })).error,
      /^NotCapable: Requires net access/,
    );
    assert.deepEqual(ungranted.requests, []);
  });
}

test("the origin's host and port with another scheme are refused", async () => {
  const { status, text } = await callProbeAction("fetch", { url: `http://${api.address}/`, headers });
  assert.equal(status, 403);
  assert.match(text, /is not an origin of a granted connection/);
});

test("an origin gets no request if its certificate is untrusted, or is for another name", async () => {
  const requestCount = api.requests.length;
  for (const url of [untrusted.origin, `https://localhost:${api.port}`]) {
    const { status, text } = await callProbeAction("fetch", { url, headers });
    assert.equal(status, 502);
    assert.match(text, /certificate/);
  }
  assert.deepEqual([untrusted.requests.length, api.requests.length], [0, requestCount]);
});

test("the placeholder is replaced inside Basic authentication, and restored in its echo", async () => {
  const authorization = `Basic ${btoa(`me:${placeholder}`)}`;
  const { text } = await callProbeAction("fetch", { url: api.origin, headers: { authorization } });
  assert.equal(api.requests.at(-1).headers.authorization, `Basic ${btoa(`me:${SECRET}`)}`);
  assert.equal(JSON.parse(text).headers.authorization, authorization);
});

test("a later request without the placeholder cannot read an earlier one from the server", async () => {
  for (const authorization of [headers.authorization, `Basic ${btoa(`a:${placeholder}`)}`]) {
    await callProbeAction("fetch", { url: api.origin, headers: { authorization } });
    const { text } = await callProbeAction("fetch", { url: `${api.origin}/previous` });
    assert.ok(JSON.parse(text).headers.authorization.includes(placeholder), text);
  }
});

test("the placeholder stays in a body, a path, a query and any other header", async () => {
  const url = `${api.origin}/${placeholder}?authorization=${placeholder}`;
  await callProbeAction("fetch", {
    url,
    method: "POST",
    body: placeholder,
    headers: { "x-token": placeholder },
  });
  assert.equal(api.requests.at(-1).body, placeholder);
  assert.ok(!hasSecret(api.requests.at(-1)));
});

test("one connection's placeholder is not replaced at another connection's origin", async () => {
  await callProbeAction("fetch", { url: `${plain.origin}/?api_key=${placeholder}`, headers });
  assert.ok(!hasSecret(plain.requests.at(-1)));
});

test("the proxy returns a redirect and does not follow it", async () => {
  const requestCount = other.requests.length;
  const { status } = await callProbeAction("node", {
    url: `${api.origin}/redirect?to=${other.origin}`,
    headers,
  });
  assert.deepEqual([status, other.requests.length], [307, requestCount]);
});

test("a redirect that the plugin follows takes no credential to the other origin", async () => {
  await callProbeAction("fetch", { url: `${api.origin}/redirect?to=${other.origin}/moved`, headers });
  assert.equal(other.requests.at(-1).url, "/moved");
  assert.ok(!hasSecret(other.requests));
});

test("a Host header that names the origin gets no credential for another address", async () => {
  await sendRaw(formatRequest(`${other.origin}/absolute`));
  await callProbeAction("node", { url: `${other.origin}/bound`, headers: { ...headers, host: api.address } });
  assert.deepEqual(other.requests.slice(-2).map(({ url }) => url), ["/absolute", "/bound"]);
  assert.ok(!hasSecret(other.requests));
});

test("a Host header that names another site is replaced with the origin's", async () => {
  await sendRaw(formatRequest(`${api.origin}/`, other.address));
  assert.equal(api.requests.at(-1).headers.host, api.address);
});

test("the proxy refuses what Deno's own permissions would have refused, and malformed targets", async () => {
  const connectToApi = `CONNECT ${api.address} HTTP/1.1\r\nhost: a\r\nbulkhead-scheme: https\r\n\r\n`;
  const cases = [
    [403, formatRequest(`${ungranted.origin}/`)],
    [403, formatRequest(`https://${api.address}@${ungranted.address}/`)],
    [403, `CONNECT ${ungranted.address} HTTP/1.1\r\nhost: a\r\n\r\n`],
    [403, `CONNECT ${api.address} HTTP/1.1\r\nhost: a\r\n\r\n`],
    [400, formatRequest("/")],
    [400, formatRequest(`ftp://${api.address}/`)],
    [400, "not HTTP\r\n\r\n"],
    [400, connectToApi, formatRequest(`${other.origin}/`)],
    [400, connectToApi, connectToApi],
  ];
  for (const [status, ...texts] of cases) {
    assert.match((await sendRaw(...texts)).at(-1), new RegExp(`^HTTP/1.1 ${status} `), texts.join(""));
  }
  assert.deepEqual(ungranted.requests, []);
});

test("an upgrade is relayed to a granted host, and refused for a connection's origin", async () => {
  const formatUpgrade = ({ origin }) =>
    formatRequest(`${origin}/`).replace("host:", "connection: upgrade\r\nupgrade: echo\r\nhost:");
  const [head, echo] = await sendRaw(formatUpgrade(other), "ping");
  assert.deepEqual([head.slice(0, 12), echo], ["HTTP/1.1 101", "ping"]);
  assert.match((await sendRaw(formatUpgrade(api)))[0], /^HTTP\/1.1 403 /);
});

test("a WebSocket to a granted host works", async () => {
  assert.deepEqual(await callProbeAction("websocket", { url: `ws://${websocketAddress}` }), {
    data: "hello",
  });
});

test("an echo in a compressed response is replaced", async () => {
  for (const coding of ["gzip", "deflate", "br", "zstd", "gzip, br"]) {
    const { text } = await callProbeAction("fetch", {
      url: `${api.origin}/encoded?coding=${coding}`,
      headers,
    });
    assert.equal(JSON.parse(text).headers.authorization, headers.authorization, coding);
  }
});

test("a response in an unknown encoding is withheld", async () => {
  assert.equal(
    (await callProbeAction("node", { url: `${api.origin}/encoded?coding=reversed`, headers })).status,
    502,
  );
});

test("a response is withheld if its charset gives the credential other bytes", async () => {
  const expectedStatuses = { "UTF-16LE": 502, IBM037: 502, cp500: 502, "utf-8": 200, cp1252: 200, GBK: 200 };
  for (const [name, expected] of Object.entries(expectedStatuses)) {
    assert.equal(
      (await callProbeAction("fetch", { url: `${api.origin}/charset?name=${name}`, headers })).status,
      expected,
      name,
    );
  }
});

test("an echo that is split over chunks is replaced", async () => {
  assert.equal(
    (await callProbeAction("fetch", { url: `${api.origin}/chunked`, headers })).text,
    headers.authorization,
  );
});

test("an echo in a header or the status text is replaced, and repeated headers are kept", async () => {
  const response = await callProbeAction("fetch", { url: `${api.origin}/headers`, headers });
  assert.equal(new Headers(response.headers).get("x-echo"), headers.authorization);
  assert.deepEqual(new Headers(response.headers).getSetCookie(), ["a=1", "b=2"]);
  assert.ok(
    (await sendRaw(formatRequest(`${api.origin}/headers`)))[0].startsWith(
      `HTTP/1.1 200 Bearer ${placeholder}`,
    ),
  );
});

test("both bodies stream at the same time", async () => {
  const lines = ["one\n", "two\n", "a binary frame\0"];
  assert.deepEqual((await callProbeAction("duplex", { url: `${api.origin}/duplex`, lines })).received, lines);
});

test("cancelling a response closes the server's connection", async () => {
  assert.equal(
    (await callProbeAction("read_first_chunk", { url: `${api.origin}/endless`, headers })).text,
    "data: 1\n\n",
  );
  await waitUntil(() => api.requests.at(-1).isClosed);
});

test("a truncated response is an error in the plugin", async () => {
  assert.ok((await callProbeAction("fetch", { url: `${api.origin}/truncated`, headers })).error);
});

test("a large response arrives whole", async () => {
  assert.equal(
    (await callProbeAction("download", { url: `${api.origin}/download?mb=8`, headers })).byteCount,
    8 * 2 ** 20,
  );
});

test("a response that the plugin does not read is not read from the server", async () => {
  await callProbeAction("stall", { url: `${api.origin}/download?mb=200`, headers });
  const { getSentBytes } = api.requests.at(-1);
  await waitUntilIdle(server);
  assert.ok(getSentBytes() < 50 * 2 ** 20, `${getSentBytes()} bytes`);
});

test("a connection to the origin is reused, but not by another sandbox", async () => {
  for (const namespace of ["probe", "probe", "neighbor"]) {
    await callProbe(server.as("alice"), namespace, "fetch", { url: plain.origin });
  }
  const [first, second, third] = plain.requests.slice(-3).map(({ clientPort }) => clientPort);
  assert.equal(second, first);
  assert.notEqual(third, first);
});

test("a connection stays usable after a request with a body", async () => {
  await callProbeAction("fetch", { url: api.origin, method: "POST", body: "text" });
  await callProbeAction("fetch", { url: api.origin });
  assert.equal(api.requests.at(-1).clientPort, api.requests.at(-2).clientPort);
});

test("a sandbox has at most 512 open requests, and cancelling them makes room", async () => {
  const callNeighbor = (action, payload) => callProbe(server.as("alice"), "neighbor", action, payload);
  const { statuses } = await callNeighbor("flood", { url: `${plain.origin}/endless`, count: 515 });
  assert.equal(statuses.filter((status) => status === 429).length, 3);
  await waitUntil(() => plain.requests.slice(-512).every(({ isClosed }) => isClosed));
  assert.equal((await callNeighbor("fetch", { url: plain.origin })).status, 200);
});

test("a request behind an unfinished one is answered, and a longer pipeline closes the connection", async () => {
  const second = formatRequest(`${plain.origin}/second`).replace("\r\n", "\r\nconnection: close\r\n");
  // The answers can arrive in several parts, so the empty texts read on until the connection closes.
  await sendRaw(formatRequest(`${plain.origin}/first`) + second, ...Array(8).fill(""));
  assert.deepEqual(plain.requests.slice(-2).map(({ url }) => url), ["/first", "/second"]);
  assert.deepEqual(await sendRaw(formatRequest(`${plain.origin}/endless`).repeat(3)), [""]);
});

test("a plugin without the grant cannot use another plugin's placeholder", async () => {
  assert.match(
    (await inspectProbe("api", "neighbor")).error,
    /needs permissions: \{ connections: \[api\] \}/,
  );
  await callProbe(server.as("alice"), "neighbor", "fetch", { url: api.origin, headers });
  assert.equal(api.requests.at(-1).headers.authorization, headers.authorization);
});

test("a plugin cannot open another sandbox's socket", async () => {
  const path = getEgressSocket((await inspectProbe()).pid);
  const { error } = await callProbe(server.as("alice"), "neighbor", "raw", { path, texts: [] });
  assert.match(error, /^NotCapable/);
});

test("under kernel rules the sandbox has no IP socket, even for a granted address", async () => {
  const { error } = await callProbeAction("raw", { port: other.port, texts: [] });
  assert.equal(/^PermissionDenied/.test(error), LANDLOCK_ABI > 0);
});

test("after the egress process is killed, the same sandbox gets through again", async () => {
  const { pid } = await inspectProbe();
  const egressPid = findEgressProcess(server).pid;
  Deno.kill(egressPid, "SIGKILL");
  await server.waitForLog(/the egress process ended unexpectedly/);
  await waitUntil(async () => (await callProbeAction("fetch", { url: api.origin, headers })).status === 200);
  assert.equal(api.requests.at(-1).headers.authorization, `Bearer ${SECRET}`);
  assert.equal((await inspectProbe()).pid, pid);
});

test("a reload moves the credential to the new origin, and closes the old socket", async () => {
  const oldSocket = getEgressSocket((await inspectProbe()).pid);
  config.connections.api.origins = [ungranted.origin];
  await server.home.configure(config);
  await server.home.run(["reload"], { env: { API_TOKEN: SECRET } });
  await callProbeAction("fetch", { url: ungranted.origin, headers });
  assert.equal(ungranted.requests.at(-1).headers.authorization, `Bearer ${SECRET}`);
  assert.match((await callProbeAction("fetch", { url: api.origin, headers })).error, /^NotCapable/);
  await waitUntil(() => Deno.stat(join(oldSocket, "..")).then(() => false, () => true));
});

test("the log has each refusal, and no credential", () => {
  const refusals = server.readLogs().filter(({ message }) => message === "egress request failed");
  assert.ok(refusals.some(({ plugin, status }) => plugin === "probe" && status === 403));
  assert.ok(!hasSecret([server.stderr, server.stdout]));
});
