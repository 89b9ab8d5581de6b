/** Byte ranges through the proxy's request handler, from a server whose resource contains the credential. */
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { createRequestHandler } from "../../src/egress/proxy/request_handler.ts";

const SECRET = "tok_9f8e7d6c5b4a";
const formatResource = (token) => `${"a".repeat(100)}${token}${"b".repeat(100)}`;
const RESOURCE = formatResource(SECRET);
const MASKED = formatResource("*".repeat(SECRET.length));
const cleanup = new DisposableStack();
let origin, proxyPort;

async function startListener(handler) {
  const server = http.createServer(handler);
  cleanup.defer(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/** The query's `range` overrides the headers, and its `limit` shortens the response. */
function serveResource({ url, headers }, response) {
  const query = new URL(url, origin).searchParams;
  if (query.has("echo")) return response.end(headers[query.get("echo")]);
  if (query.has("items")) return response.writeHead(206, { "content-range": "0-9/50" }).end(headers.range);
  const [, from, to] = /(\d*)-(\d*)/.exec(query.get("range") ?? headers["x-ms-range"] ?? headers.range) ?? [];
  if (from === undefined) return response.end(RESOURCE);
  const first = from ? Number(from) : Math.max(0, RESOURCE.length - to);
  const body = RESOURCE.slice(first, from && to ? Number(to) + 1 : undefined).slice(
    0,
    query.get("limit") ?? 999,
  );
  const contentRange = `bytes ${first}-${first + body.length - 1}/${RESOURCE.length}`;
  response.writeHead(206, { "content-range": contentRange }).end(body);
}

Deno.test.beforeAll(async () => {
  origin = `http://127.0.0.1:${await startListener(serveResource)}`;
  const connection = { name: "api", origins: [origin], location: { kind: "header", name: "authorization" } };
  proxyPort = await startListener(createRequestHandler({
    grant: { plugin: "probe", connections: ["api"], net: [] },
    getConnection: () => connection,
    credentials: { getCredential: () => ({ ok: true, value: SECRET }) },
    upstream: { createRequest: ({ target, ...options }) => http.request(target, options) },
    log: { warn() {} },
  }));
});
Deno.test.afterAll(() => cleanup.dispose());

async function sendRequest(headers, query = "", method = "GET", body = undefined) {
  const path = `${origin}/?${query}`;
  const request = http.request({ host: "127.0.0.1", port: proxyPort, method, path, headers }).end(body);
  const [response] = await once(request, "response");
  const text = (await response.toArray()).join("");
  return { status: response.statusCode, range: response.headers["content-range"], text };
}

const test = (name, fn) => Deno.test({ name, sanitizeOps: false, sanitizeResources: false, fn });

test("consecutive ranges give the resource with the credential masked", async () => {
  for (const [name, length] of [["range", 7], ["x-ms-range", 54]]) {
    let joined = "";
    for (let first = 0; first < RESOURCE.length; first += length) {
      const { status, range, text } = await sendRequest({ [name]: `bytes=${first}-${first + length - 1}` });
      assert.deepEqual([status, range], [206, `bytes ${first}-${first + text.length - 1}/216`]);
      joined += text;
    }
    assert.equal(joined, MASKED);
  }
});

test("an open range and a suffix are masked", async () => {
  assert.equal((await sendRequest({ range: "bytes=101-" })).text, MASKED.slice(101));
  assert.equal((await sendRequest({ range: "bytes=-105" })).text, MASKED.slice(-105));
  assert.equal((await sendRequest({ range: "bytes=-999" })).text, MASKED);
});

test("a range that the server shortens ends before the part that cannot be checked", async () => {
  const { range, text } = await sendRequest({ range: "bytes=0-" }, "limit=110");
  assert.match(text, /^a+$/);
  assert.equal(range, `bytes 0-${text.length - 1}/216`);
});

test("a range after the end is 416", async () => {
  assert.equal((await sendRequest({ range: "bytes=216-" })).status, 416);
});

test("a request for several ranges gets the whole resource", async () => {
  const { status, text } = await sendRequest({ range: "bytes=100-105,106-120" });
  assert.equal(status, 200);
  assert.doesNotMatch(text, /tok_/);
});

test("a byte range without margins is withheld", async () => {
  assert.equal((await sendRequest({}, "range=100-105")).status, 502);
  assert.equal((await sendRequest({ range: "lenient=100-105" })).status, 502);
  assert.equal((await sendRequest({ range: "bytes=101-200" }, "range=101-215")).status, 502);
});

test("a range of items passes unchanged", async () => {
  assert.deepEqual(await sendRequest({ range: "0-9" }, "items"), {
    status: 206,
    range: "0-9/50",
    text: "0-9",
  });
});

test("the range of a write or a copy reaches the server unchanged", async () => {
  for (
    const [method, name, body] of [["PUT", "x-amz-copy-source-range"], ["PUT", "x-ms-range"], [
      "PUT",
      "range",
      "data",
    ], ["POST", "range", "data"]]
  ) {
    assert.equal(
      (await sendRequest({ [name]: "bytes=512-515" }, `echo=${name}`, method, body)).text,
      "bytes=512-515",
    );
  }
});

test("a range is masked in a download with POST, and withheld with any other method", async () => {
  const headers = { range: "bytes=90-105" };
  assert.equal((await sendRequest(headers, "", "POST")).text, MASKED.slice(90, 106));
  assert.equal((await sendRequest(headers, "", "PUT")).status, 502);
});
