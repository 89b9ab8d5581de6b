import assert from "node:assert/strict";
import { createModuleCode, createModulesEntry } from "../support/iframes.ts";
import { createClient, PASSWORD, startBulkhead, startServer } from "../support/server.ts";

const createConfig = (code) => ({ plugins: [createModulesEntry({ modules: { rich: true, inline: code } })] });

let server, alice, anonymous;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({ config: createConfig(createModuleCode("inline")) });
  anonymous = createClient(server.url);
  alice = await logIn();
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

/** The headers of a new cookie login. */
async function logIn() {
  const { headers } = await anonymous.post("/api/auth/login", { username: "alice", password: PASSWORD });
  const cookie = headers.getSetCookie().map((each) => each.split(";")[0]).join("; ");
  return { cookie, "x-csrf-token": cookie.match(/csrf_token=(\w+)/)[1] };
}

async function requestTicket(name, headers = alice, fields = {}) {
  const { entry } = (await anonymous.get("/api/plugins", alice)).body.find(({ module }) => module === name);
  return anonymous.post(`/api/plugins/test.${name}/ticket`, { entry, base: server.url, ...fields }, headers);
}

const getStatus = async (path) => (await anonymous.get(path)).status;

Deno.test("only a cookie login, with its CSRF value and its own viewer id, gets a ticket", async () => {
  assert.equal((await requestTicket("rich")).status, 200);
  assert.equal((await requestTicket("rich", {})).status, 401);
  assert.equal((await requestTicket("rich", { cookie: alice.cookie })).status, 403);
  assert.equal((await requestTicket("rich", { authorization: `Bearer ${server.tokens.alice}` })).status, 403);
  assert.equal(
    (await requestTicket("rich", { ...alice, "x-deerflow-plugin-viewer": "someone" })).status,
    409,
  );
});

Deno.test("a ticket request for an unknown plugin gets 404", async () => {
  assert.equal(
    (await anonymous.post("/api/plugins/none/ticket", { entry: "", base: server.url }, alice)).status,
    404,
  );
});

Deno.test("a ticket request with an invalid base URL gets 422", async () => {
  for (
    const base of [
      1,
      "",
      "javascript:x",
      "http://a b",
      "http://a\r\nx: y",
      "http://[",
      `http://a/${"x".repeat(300)}`,
    ]
  ) {
    assert.equal((await requestTicket("rich", alice, { base })).status, 422, String(base));
  }
});

Deno.test("the iframe's document is sandboxed by its own header, and may load only from its ticket", async () => {
  const { frame } = (await requestTicket("rich", alice, { base: `${server.url}/a;b,c` })).body;
  const { headers } = await anonymous.get(frame);
  const [policy, bootstrapPolicy] = headers.get("content-security-policy").split(", ").map((text) =>
    Object.fromEntries(text.split("; ").map((rule) => rule.split(/ (.*)/, 2)))
  );
  const [, bootstrap] = bootstrapPolicy["script-src"].match(
    /^('sha256-\S+') 'strict-dynamic' 'wasm-unsafe-eval'$/,
  );
  assert.equal(policy.sandbox, "allow-scripts allow-forms allow-modals allow-downloads");
  assert.equal(policy["script-src"], `${server.url}/a%3Bb%2Cc${frame} ${bootstrap} 'wasm-unsafe-eval'`);
  for (const rule of ["form-action", "base-uri", "frame-src"]) assert.equal(policy[rule], "'none'");
  assert.equal(policy["frame-ancestors"], "'self'");
  assert.equal(headers.get("referrer-policy"), "no-referrer");
  const base = `${server.url}/a;b,c${frame}`;
  assert.equal(
    headers.get("connection-allowlist"),
    `("${base}*.js" "${base}files/*" "${base}probe?allowed")`,
  );
  const svg = await anonymous.get(`${frame}files/script.svg`);
  assert.match(svg.headers.get("content-security-policy"), /frame-ancestors 'none'/);
});

Deno.test("only ticket paths let an opaque origin read them", async () => {
  const { entry } = (await requestTicket("rich")).body;
  const { status, headers } = await anonymous.get(entry, { origin: "null" });
  assert.equal(status, 200);
  assert.equal(headers.get("access-control-allow-origin"), "null");
  assert.equal(headers.get("access-control-allow-credentials"), "true");
  assert.match(headers.get("content-security-policy"), /^sandbox;/);
  assert.equal(headers.get("x-content-type-options"), "nosniff");
  const listing = (await anonymous.get("/api/plugins", alice)).body[0];
  for (const path of ["/api/plugins", listing.entry, "/"]) {
    const response = await anonymous.get(path, { ...alice, origin: "null" });
    assert.deepEqual([response.status, response.headers.get("access-control-allow-origin")], [200, null]);
  }
});

Deno.test("a ticket opens only the listed files of its own plugin, and stays out of the log", async () => {
  const { frame } = (await requestTicket("rich")).body;
  assert.equal(await getStatus(`${frame}files/chunks/lazy.mjs`), 200);
  const refused = ["files/", "files/ui_manifest.json", "files/..%2Fmod.ts", "index.mjs"].map((path) =>
    frame + path
  );
  for (const path of [...refused, frame.replace("rich", "inline"), frame.replace(/\.[^.]+$/, ".forged/")]) {
    assert.equal(await getStatus(path), 404, path);
  }
  await server.waitForLog(/"path":"\/frames"/);
  assert.ok(!server.stderr.join().includes(frame.split("/")[3]));
});

Deno.test("a ticket expires with its login, and not with another login of the same user", async () => {
  const second = await logIn();
  const [kept, ended] = [(await requestTicket("rich")).body, (await requestTicket("rich", second)).body];
  assert.equal(await getStatus(ended.entry), 200);
  await anonymous.post("/api/auth/logout", {}, second);
  assert.deepEqual(await Promise.all([ended.frame, ended.entry, kept.entry].map(getStatus)), [404, 404, 200]);
});

Deno.test("a ticket expires with its revision, and is accepted by a gateway that did not issue it", async () => {
  const [rich, inline] = [(await requestTicket("rich")).body, (await requestTicket("inline")).body];
  assert.equal(await getStatus(inline.entry), 200);
  await server.home.configure(createConfig(createModuleCode("inline", { before: "// changed" })));
  await using next = await startServer(server.home);
  const client = createClient(next.url);
  const responses = await Promise.all([rich.entry, inline.frame].map((path) => client.get(path)));
  assert.deepEqual(responses.map(({ status }) => status), [200, 404]);
  const fields = { entry: inline.entry, base: server.url };
  assert.equal((await client.post("/api/plugins/test.inline/ticket", fields, alice)).status, 404);
});
