/**
 * All that runs on a host's outdated Deno: starts the server on the tested Deno, listens as the host expects, and
 * forwards each request to it over loopback.
 */
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { spawnTestedDeno } from "./tested_deno.ts";

const CONNECTION_HEADERS = ["connection", "keep-alive", "transfer-encoding", "expect"];
/** A small heap frees the buffers of transfers sooner, which leaves memory for this process. */
const V8_FLAGS = "--v8-flags=--optimize-for-size";

function serveRelay(upstream: string): Deno.HttpServer<Deno.NetAddr> {
  const client = Deno.createHttpClient({ allowHost: true });
  const port = Number(Deno.env.get("PORT") || 8000);
  return Deno.serve({ port, onListen() {} }, async (request, { remoteAddr }) => {
    const { method, body, signal } = request;
    const { pathname, search, host } = new URL(request.url);
    const headers = new Headers(request.headers);
    for (const name of CONNECTION_HEADERS) headers.delete(name);
    headers.set("host", host);
    // `fetch` would decompress the response again.
    headers.set("accept-encoding", "identity");
    headers.append("x-forwarded-for", remoteAddr.hostname);
    const options = { method, headers, body, signal, client, redirect: "manual" } as const;
    return await fetch(upstream + pathname + search, options)
      .catch(() => Response.json({ detail: "The server is stopping." }, { status: 503 }));
  });
}

// With a fixed threshold, glibc returns each large buffer to the system when it is freed.
Deno.env.set("MALLOC_MMAP_THRESHOLD_", "65536");
const server = spawnTestedDeno("hosted_server.ts", ["--relayed"], { stdin: "piped", stdout: "piped" }, [
  V8_FLAGS,
]);
// The operator's proxy is for outgoing requests, which only the server makes.
Deno.env.set("NO_PROXY", "*");
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  Deno.addSignalListener(signal, () => server.kill(signal));
}

for await (const line of createInterface({ input: Readable.from(server.stdout) })) {
  console.log(line.replace(/(?<=listening on )http\S+/, (upstream) => {
    const { hostname, port } = serveRelay(upstream).addr;
    return `http://${hostname}:${port}`;
  }));
}
Deno.exit((await server.status).code);
