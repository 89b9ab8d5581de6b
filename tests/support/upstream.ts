/** A hosted API on loopback that records its requests and repeats them in many ways, and an operator's proxy. */
import { Buffer } from "node:buffer";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { pipeline, Readable } from "node:stream";
import zlib from "node:zlib";
import { sleep } from "./server.ts";

const ENCODERS = {
  gzip: zlib.gzipSync,
  deflate: zlib.deflateSync,
  br: zlib.brotliCompressSync,
  zstd: zlib.zstdCompressSync,
  reversed: (body) => Buffer.from(body).reverse(),
};
const MEBIBYTE = Buffer.alloc(1024 * 1024, "x");

async function listen(server, scheme) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  return {
    port,
    address: `127.0.0.1:${port}`,
    origin: `${scheme}://127.0.0.1:${port}`,
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** With `certificate` (`{cert, key}`) it serves HTTPS. A path that it does not know gets the request as JSON. */
export async function startUpstream(certificate = undefined) {
  const requests = [];
  const routes = {
    "/encoded": (record, response, query) =>
      response.writeHead(200, { "content-encoding": query.get("coding") }).end(
        query.get("coding").split(", ").reduce((body, name) => ENCODERS[name](body), JSON.stringify(record)),
      ),
    "/charset": (record, response, query) =>
      response.writeHead(200, { "content-type": `application/json;charset=${query.get("name")}` })
        .end(JSON.stringify(record), /16/.test(query.get("name")) ? "utf16le" : "latin1"),
    async "/chunked"({ headers }, response) {
      for (const character of headers.authorization) {
        response.write(character);
        await sleep(1);
      }
      response.end();
    },
    "/headers": ({ headers: { authorization } }, response) =>
      response.writeHead(200, authorization, { "x-echo": authorization, "set-cookie": ["a=1", "b=2"] }).end(),
    "/redirect": (_record, response, query) => response.writeHead(307, { location: query.get("to") }).end(),
    "/previous": (_record, response) => response.end(JSON.stringify(requests.at(-2))),
    "/endless": (record, response) => response.on("close", () => record.isClosed = true).write("data: 1\n\n"),
    "/truncated": (_record, response) => response.write("start\n", () => response.destroy()),
    "/download"(record, response, query) {
      record.getSentBytes = () => response.socket?.bytesWritten ?? Infinity;
      const chunks = Array(Number(query.get("mb"))).fill(MEBIBYTE);
      response.writeHead(200, { "content-length": chunks.length * MEBIBYTE.length });
      pipeline(Readable.from(chunks), response, () => {});
    },
  };
  async function handleRequest(request, response) {
    const { method, url, headers, socket } = request;
    const record = { method, url, headers, clientPort: socket.remotePort };
    requests.push(record);
    const { pathname, searchParams } = new URL(url, "http://upstream");
    if (pathname === "/duplex") return request.pipe(response);
    // A client may close its connection at any time.
    record.body = Buffer.concat(await request.toArray().catch(() => [])).toString();
    if (routes[pathname]) return routes[pathname](record, response, searchParams);
    response.setHeader("content-type", "application/json").end(JSON.stringify(record));
  }
  const server = certificate
    ? https.createServer(certificate, handleRequest)
    : http.createServer(handleRequest);
  server.on("upgrade", (_request, socket) => {
    socket.write("HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n");
    socket.pipe(socket);
  });
  return { requests, ...await listen(server, certificate ? "https" : "http") };
}

/** A CONNECT proxy that relays only to `upstreams`. `tunnels` has the target and credentials of each request. */
export async function startConnectProxy(...upstreams) {
  const tunnels = [];
  const server = http.createServer().on("connect", ({ url, headers }, client) => {
    tunnels.push({ target: url, authorization: headers["proxy-authorization"] });
    const upstream = upstreams.find(({ address }) => address === url);
    if (!upstream) return client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, connect(upstream.port, "127.0.0.1"), client, () => {});
  });
  return { tunnels, ...await listen(server, "http") };
}
