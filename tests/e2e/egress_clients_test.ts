/** Unmodified clients, with a private CA and behind the operator's proxy: npm SDKs, and Python as a `command` server. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { callProbe, createEgressSetup } from "../support/egress.ts";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createCommandEntry, shouldSkipPython } from "../support/mcp_servers.ts";
import { inspectProcess, listChildProcesses } from "../support/processes.ts";
import {
  findExecutable,
  getFixturePath,
  seedUsers,
  shouldSkipSuite,
  startServer,
  waitUntil,
} from "../support/server.ts";
import { isOpensslMissing } from "../support/tls_server.ts";
import { startConnectProxy } from "../support/upstream.ts";

const SECRET = "ghp_0a1b2c3d4e5f6a7b8c9d";
const ignore = isOpensslMissing();
const ignoresCommand = ignore || SKIP_WITHOUT_LANDLOCK || shouldSkipPython() ||
  shouldSkipSuite("bubblewrap", findExecutable("bwrap"));
const cleanup = new AsyncDisposableStack();
let server, api, other, ungranted, proxy;

const OPTIONS = { sanitizeOps: false, sanitizeResources: false };
const test = (name, fn) => Deno.test({ name, ignore, ...OPTIONS, fn });
const testCommand = (name, fn) => Deno.test({ name, ignore: ignoresCommand, ...OPTIONS, fn });

async function callSdk(action) {
  const echo = await callProbe(server.as("alice"), "sdks", action);
  assert.ok(!JSON.stringify(echo).includes(SECRET));
  assert.equal(echo.clientPort, api.requests.at(-1).clientPort);
  return api.requests.at(-1);
}

async function callPython(tool, args = {}) {
  const { status, body } = await server.as("alice").tool(`python__${tool}`, args);
  assert.equal(status, 200, server.stderr.join("\n"));
  assert.ok(!body.content.includes(SECRET));
  return body.content;
}

Deno.test.beforeAll(async () => {
  if (ignore) return;
  const { home, upstreams, caFile } = await createEgressSetup(cleanup, 3);
  [api, other, ungranted] = upstreams;
  proxy = cleanup.use(await startConnectProxy(api, other));
  const use = getFixturePath("egress/sdks");
  await home.configure({
    connections: { api: { origins: [api.origin], scope: "shared", value: SECRET } },
    plugins: [{ use, config: { url: api.origin }, permissions: { connections: ["api"] } }],
    mcp_servers: {
      python: createCommandEntry("api_client.py", {
        enabled: !ignoresCommand,
        isolation: "shared",
        env: { API_TOKEN: { connection: "api" } },
        permissions: { net: [other.address] },
      }),
    },
  });
  // This also fetches its npm packages, which the proxy would not let through.
  await home.run(["check", use]);
  const env = { DENO_CERT: caFile, HTTPS_PROXY: `http://operator:p%40ss@${proxy.address}`, NO_PROXY: "" };
  server = cleanup.use(await startServer(home, { tokens: await seedUsers(home), env }));
});
Deno.test.afterAll(() => cleanup.disposeAsync());

test("Octokit creates an issue with the credential", async () => {
  const { url, headers, body } = await callSdk("octokit");
  assert.deepEqual([url, body], ["/repos/acme/site/issues", '{"title":"Bug"}']);
  assert.equal(headers.authorization, `token ${SECRET}`);
});

test("Octokit streams a request body", async () => {
  const { headers, body } = await callSdk("octokit_stream");
  assert.deepEqual([body, headers["transfer-encoding"]], ["onetwo", "chunked"]);
});

test("axios reads a compressed response through an agent of its own", async () => {
  assert.equal((await callSdk("axios")).headers.authorization, `Bearer ${SECRET}`);
});

test("axios sends Basic authentication", async () => {
  assert.equal((await callSdk("axios_basic")).headers.authorization, `Basic ${btoa(`me:${SECRET}`)}`);
});

test("axios streams both bodies, and the request keeps its length", async () => {
  const { headers, body } = await callSdk("axios_stream");
  assert.deepEqual([body, headers["content-length"]], ["onetwo", "6"]);
});

test("undici, which opens its own TLS sockets, sends the credential", async () => {
  const { headers, body } = await callSdk("undici");
  assert.deepEqual([headers.authorization, body.length], [`Bearer ${SECRET}`, 300_000]);
});

test("each connection goes through the operator's proxy, with its password", async () => {
  await callSdk("axios");
  const expected = { target: api.address, authorization: `Basic ${btoa("operator:p@ss")}` };
  const clientPorts = new Set(api.requests.map(({ clientPort }) => clientPort));
  assert.deepEqual(
    proxy.tunnels.filter(({ target }) => target === api.address),
    [...clientPorts].map(() => expected),
  );
});

for (const library of ["httpx", "urllib"]) {
  testCommand(`a Python server calls the origin with the credential through ${library}`, async () => {
    const echo = await callPython(`get_with_${library}`, { url: `${api.origin}/${library}` });
    assert.equal(JSON.parse(echo).url, `/${library}`);
    assert.equal(api.requests.at(-1).headers.authorization, `Bearer ${SECRET}`);
  });
}

testCommand("a command server sends and receives large bodies on one connection", async () => {
  assert.equal(await callPython("transfer_twice", { url: api.origin, size: 3_000_000 }), "3000000 3000000");
  assert.equal(api.requests.at(-1).clientPort, api.requests.at(-2).clientPort);
});

testCommand("TLS is terminated for a connection's origin only", async () => {
  assert.equal(await callPython("get_certificate_issuer", { url: api.origin }), "Bulkhead sandbox CA");
  assert.equal(await callPython("get_certificate_issuer", { url: other.origin }), "private-ca");
});

testCommand("a host in a command server's net grant gets only the placeholder", async () => {
  await callPython("get_with_httpx", { url: other.origin });
  assert.match(other.requests.at(-1).headers.authorization, /^Bearer bulkhead_placeholder/);
});

testCommand("a command server reaches no other address through the proxy", async () => {
  assert.match(await callPython("get_with_httpx", { url: ungranted.origin }), /403/);
  assert.deepEqual(ungranted.requests, []);
});

testCommand("a command server cannot connect directly, even to a granted address", async () => {
  assert.match(
    await callPython("connect_directly", { port: other.port }),
    /Permission denied|Connection refused/,
  );
});

testCommand("a command server's environment lacks the password of the operator's proxy", async () => {
  const environment = await callPython("list_environment");
  assert.match(environment, /HTTPS_PROXY/);
  assert.doesNotMatch(environment, /operator/);
});

testCommand("a command server has a network namespace of its own, which ends with the launcher", async () => {
  const listDescendants = (pid) =>
    listChildProcesses(pid).flatMap((child) => [child, ...listDescendants(child.pid)]);
  const descendants = listDescendants(server.pid);
  const python = descendants.find(({ args }) => args.at(-1)?.endsWith("api_client.py"));
  const getNamespace = (pid) => Deno.readLinkSync(`/proc/${pid}/ns/net`);
  assert.notEqual(getNamespace(python.pid), getNamespace(server.pid));
  await server.stop("SIGKILL");
  await waitUntil(() => descendants.every(({ pid }) => !inspectProcess(pid)));
});

testCommand(
  "without bubblewrap such a server does not start, and the error says what to install",
  async () => {
    const { home } = server;
    await home.configure({
      mcp_servers: { python: createCommandEntry("api_client.py", { permissions: { net: [other.address] } }) },
    });
    await using restarted = await startServer(home, { env: { PATH: join(home.root, "empty") } });
    await restarted.waitForLog(/needs bubblewrap.*Install the package bubblewrap/);
  },
);
