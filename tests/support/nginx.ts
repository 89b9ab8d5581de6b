/** Real nginx on loopback, running deploy/nginx.conf with only its addresses and certificate changed. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createClient, findExecutable, ROOT, shouldSkipSuite, waitUntil } from "./server.ts";
import { signalChild } from "./signal_child.ts";

/** For a test's `ignore`. */
export const SKIP_WITHOUT_NGINX = shouldSkipSuite("nginx", findExecutable("nginx")) ||
  shouldSkipSuite("openssl", findExecutable("openssl"));

const CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost " +
  "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -keyout site.key -out site.pem";

const MAIN = `daemon off; pid nginx.pid; error_log error.log warn; events { worker_connections 2048; }
  http {
    access_log access.log;
    ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path ${use};`).join(" ")}
    include site.conf;
  }`;

/** Replicas need their public URL before nginx can be given their ports, so the port is reserved until `start`. */
export async function prepareNginx() {
  const dir = await Deno.makeTempDir({ prefix: "bulkhead-nginx-" });
  // Under root, the workers run as another user.
  await Deno.chmod(dir, 0o755);
  assert((await new Deno.Command("openssl", { args: CERTIFICATE.split(" "), cwd: dir }).output()).success);
  const readFile = (name) => Deno.readTextFile(join(dir, name));
  const caCerts = [await readFile("site.pem")];
  const http = Deno.createHttpClient({ caCerts });
  const reservation = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const { port } = reservation.addr;
  const url = `https://localhost:${port}/bulkhead`;
  let nginx;

  return {
    url,
    caCerts,
    async start(one, two) {
      let site = await Deno.readTextFile(join(ROOT, "deploy/nginx.conf"));
      for (
        const [example, replacement] of [
          ["listen 443", `listen 127.0.0.1:${port}`],
          ["server 127.0.0.1:8000;", `server ${new URL(one.url).host};`],
          ["server 127.0.0.1:8001;", `server ${new URL(two.url).host};`],
          ["/etc/ssl/certs/team.example.com.pem", "site.pem"],
          ["/etc/ssl/private/team.example.com.key", "site.key"],
        ]
      ) {
        assert(site.includes(example), `deploy/nginx.conf no longer has "${example}"`);
        site = site.replace(example, replacement);
      }
      await Deno.writeTextFile(join(dir, "site.conf"), site);
      await Deno.writeTextFile(join(dir, "nginx.conf"), MAIN);
      reservation.close();
      nginx = new Deno.Command(findExecutable("nginx"), {
        args: ["-p", dir, "-c", "nginx.conf", "-e", "stderr"],
      })
        .spawn();
      await waitUntil(() => existsSync(join(dir, "nginx.pid")), "nginx to start");
    },
    /** A `client` that trusts the certificate. */
    client(token = undefined) {
      const caller = createClient(url, token);
      const send = caller.fetch;
      return Object.assign(caller, { fetch: (path, init) => send(path, { ...init, client: http }) });
    },
    /** A connection that has sent this much of an HTTP/1.1 request. */
    async connect(text) {
      const connection = await Deno.connectTls({ hostname: "localhost", port, caCerts });
      await connection.write(new TextEncoder().encode(text));
      return connection;
    },
    readLogs: async () => await readFile("access.log") + await readFile("error.log"),
    async [Symbol.asyncDispose]() {
      http.close();
      if (nginx) signalChild(nginx);
      else reservation.close();
      await nginx?.status;
      await Deno.remove(dir, { recursive: true });
    },
  };
}
