import assert from "node:assert/strict";
import { createClient, PASSWORD, startBulkhead } from "../support/server.ts";
import { createCookieClient, createSignedInClient } from "../support/visitor.ts";

const APP = "https://app.example.com";
const anyHost = Deno.createHttpClient({ allowHost: true });
let plain, published, direct;

Deno.test.beforeAll(async () => {
  const server = { public_url: "https://team.example.com/bulk", cors_origins: [APP] };
  [plain, published] = await Promise.all([
    startBulkhead({ config: {} }),
    startBulkhead({ config: { server } }),
  ]);
  direct = new URL(published.url).origin;
});
Deno.test.afterAll(() => Promise.all([plain, published].map((server) => server[Symbol.asyncDispose]())));

async function getStatusWithHost(url, host, init = {}) {
  const response = await fetch(url, { ...init, client: anyHost, headers: { host, ...init.headers } });
  await response.body?.cancel();
  return response.status;
}

Deno.test("without a valid credential every API path is 401, whether or not it exists", async () => {
  for (const token of [undefined, "made-up", `${plain.tokens.alice}0`]) {
    for (const path of ["/api/plugins", "/api/nothing", "/%61pi/plugins", "/api/auth/login/x", "/mcp"]) {
      for (const method of ["GET", "POST"]) {
        const { status, body, headers } = await createClient(plain.url, token).call(method, path);
        assert.deepEqual([status, body], [401, { detail: "Authentication required." }], path);
        const error = token ? ' error="invalid_token",' : "";
        const metadata = `${error} resource_metadata="${plain.url}/.well-known/oauth-protected-resource/mcp"`;
        assert.equal(headers.get("www-authenticate"), `Bearer${path === "/mcp" ? metadata : ""}`);
      }
    }
  }
  assert.equal((await plain.as("alice").get("/api/nothing")).status, 404);
  const lowerCase = { authorization: `bearer ${plain.tokens.alice}` };
  assert.equal((await createClient(plain.url).get("/api/plugins", lowerCase)).status, 200);
});

Deno.test("an error's request id identifies its log entry, which omits the query", async () => {
  const { headers } = await plain.as("alice").get("/api/nothing?key=hush", {
    "x-forwarded-for": "192.0.2.1",
  });
  const logEntry = await plain.waitForLog(new RegExp(`"${headers.get("x-request-id")}"`));
  assert.deepEqual([logEntry.status, logEntry.method, logEntry.path], [404, "GET", "/api/nothing"]);
  assert.equal(logEntry.user_id, (await plain.as("alice").get("/api/auth/me")).body.user_id);
  assert.equal(logEntry.client, "127.0.0.1", "X-Forwarded-For counts only from a trusted proxy");
});

Deno.test("a host name that could be rebound is refused, even with a valid token", async () => {
  const { port } = new URL(plain.url);
  const init = { headers: { authorization: `Bearer ${plain.tokens.alice}` } };
  for (const path of ["/api/plugins", "/healthz", "/"]) {
    for (const host of [`localhost:${port}`, `[::1]:${port}`, "LOCALHOST", "127.0.0.1"]) {
      assert.equal(await getStatusWithHost(plain.url + path, host, init), 200, host);
    }
    for (
      const host of [`other.example:${port}`, "127.0.0.1.other.example", "localhost.other.example", "other"]
    ) {
      assert.equal(await getStatusWithHost(plain.url + path, host, init), 403, host);
    }
  }
  assert.equal(await getStatusWithHost(`${direct}/healthz`, "team.example.com"), 200);
  assert.equal(await getStatusWithHost(`${direct}/healthz`, "other.example.com"), 403);
});

Deno.test("/mcp refuses a foreign Origin", async () => {
  const { status, body } = await plain.as("alice").post("/mcp", {}, { origin: "https://other.example" });
  assert.equal(status, 403);
  assert.match(body.detail, /origin/);
});

Deno.test("routes answer with and without the prefix of public_url", async () => {
  for (const base of [direct, `${direct}/bulk`]) {
    assert.equal(
      (await createClient(base, published.tokens.alice).get("/api/auth/me")).body.username,
      "alice",
    );
    assert.equal((await createClient(base).get("/api/auth/me")).status, 401);
    assert.equal((await createClient(base).get("/healthz")).status, 200);
  }
  const siblingResponse = await createClient(direct, published.tokens.alice).get("/bulkapi/auth/me");
  assert.equal(siblingResponse.body.username, undefined);
});

Deno.test("under an https public_url, cookies are Secure and kept to the prefix", async () => {
  const alice = await createSignedInClient(`${direct}/bulk`, "alice");
  assert.equal(alice.jar.size, 5);
  for (const { line } of alice.jar.values()) assert.match(line, /; Path=\/bulk\b.*; Secure/);
  const postLogin = (origin) =>
    getStatusWithHost(`${direct}/api/auth/login`, "team.example.com", {
      method: "POST",
      headers: { origin },
      body: JSON.stringify({ username: "alice", password: PASSWORD }),
    });
  assert.equal(await postLogin("https://team.example.com"), 200);
  assert.equal(await postLogin("http://team.example.com"), 403);
});

Deno.test("a listed origin may send credentials and read responses, errors included", async () => {
  const page = createCookieClient(`${direct}/bulk`, { origin: APP });
  const preflight = await page.call("OPTIONS", "/api/auth/tokens/1", undefined, {
    "access-control-request-method": "DELETE",
    "access-control-request-headers": "x-csrf-token",
  });
  assert.match(preflight.headers.get("access-control-allow-methods"), /DELETE/);
  assert.equal(preflight.headers.get("access-control-allow-headers"), "x-csrf-token");
  const responses = [preflight, await page.me(), await page.login("alice"), await page.me()];
  assert.deepEqual(responses.map(({ status }) => status), [204, 401, 200, 200]);
  for (const { headers } of responses) {
    assert.equal(headers.get("access-control-allow-origin"), APP);
    assert.equal(headers.get("access-control-allow-credentials"), "true");
    assert.match(headers.get("vary"), /Origin/);
  }
});

Deno.test("no other origin gets a CORS header", async () => {
  const similarOrigins = [`${APP}:8443`, `${APP}.other.example`, "http://app.example.com", "null"];
  for (const [url, origin] of [[plain.url, APP], ...similarOrigins.map((origin) => [direct, origin])]) {
    for (const method of ["OPTIONS", "GET"]) {
      const { headers } = await createClient(url).call(method, "/api/plugins", undefined, { origin });
      assert.equal(headers.get("access-control-allow-origin"), null, origin);
    }
  }
});
