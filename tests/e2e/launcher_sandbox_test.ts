import assert from "node:assert/strict";
import { join } from "node:path";
import { listChildProcesses, listNpmTraversalImports, PROBE } from "../support/launcher.ts";
import { createHome, seedUsers, startBulkhead, startServer, waitUntil } from "../support/server.ts";
import { isOpensslMissing, startTlsServer } from "../support/tls_server.ts";

/** Each has a copy of the probe on `limitedServer`, for one test that exhausts a limit. */
const LIMITED_PLUGINS = ["output", "data", "deleted", "cache", "modules"];
const IS_OPENSSL_MISSING = isOpensslMissing();

let home, server, limitedServer, granted, other, proxy, tlsSite;

/** An HTTP server on loopback that records the URL of each request. */
function startRecordingServer() {
  const requestUrls = [];
  const listener = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    requestUrls.push(request.url);
    return new Response("response");
  });
  return Object.assign(listener, { requestUrls });
}

const getServerUrl = ({ addr }) => `http://127.0.0.1:${addr.port}/`;
const callProbe = async (namespace, action, payload = {}, target = server) =>
  (await target.as("alice").action(namespace, action, payload)).body;
const createPathPayload = (name) => ({ path: join(home.path, name) });
const assertDenied = ({ error }) => assert.match(error, /NotCapable|Requires .* access/);

const callLimitedProbe = (name, action, payload = {}) => callProbe(name, action, payload, limitedServer);
const waitForPluginLog = (name, pattern) =>
  limitedServer.waitForLog(new RegExp(`(?=.*"plugin":"${name}").*${pattern.source}`));

Deno.test.beforeAll(async () => {
  const plugins = LIMITED_PLUGINS.map((name) => ({
    use: `${name}.ts`,
    config: { namespace: name },
    permissions: { data: true },
    limits: { storage_mb: 1 },
  }));
  const files = Object.fromEntries(plugins.map(({ use }) => [use, PROBE]));
  limitedServer = await startBulkhead({ files, config: { plugins } });
});
Deno.test.afterAll(() => limitedServer[Symbol.asyncDispose]());

Deno.test.beforeAll(async () => {
  [granted, other, proxy] = Array.from({ length: 3 }, startRecordingServer);
  home = await createHome({
    env: { GRANTED: "yes", CANARY: "secret", HTTP_PROXY: getServerUrl(proxy), NO_PROXY: "127.0.0.1" },
    files: {
      "code/wide/mod.ts": PROBE,
      "code/wide/package.json": "{}",
      "code/narrow.ts": PROBE,
      "code/canary.json": `{ "canary": 1 }`,
      "node_modules/canary/index.js": "exports.canary = 1;",
      "in/note": "hello",
      "out/.keep": "",
      // Neither the directories above a plugin nor the working directory may configure Deno.
      "package.json": `{ "type": "commonjs" }`,
      "../project/deno.json": "{ broken",
      "../project/package.json": "{ broken",
      "../project/config.yaml": "broken: [",
    },
  });
  if (!IS_OPENSSL_MISSING) {
    tlsSite = startTlsServer(home.cwd, "ca");
    home.env.DENO_CERT = "ca.pem";
  }
  const grantedHosts = [granted, tlsSite].filter(Boolean).map(({ addr }) => `127.0.0.1:${addr.port}`);
  await home.configure({
    plugins: [
      {
        use: "code/wide",
        config: { namespace: "wide" },
        limits: { memory_mb: 160 },
        permissions: {
          read: ["in"],
          write: ["out"],
          env: ["GRANTED"],
          net: [...grantedHosts, "api.invalid:80"],
          data: true,
        },
      },
      { use: "code/narrow.ts", config: { namespace: "narrow" } },
    ],
  });
  const tokens = await seedUsers(home);
  server = await startServer(home, { tokens, args: ["serve"], env: { PORT: "0" } });
});

Deno.test.afterAll(async () => {
  await Promise.all([
    server.stop(),
    ...[granted, other, proxy, tlsSite].map((listener) => listener?.shutdown()),
  ]);
  await home[Symbol.asyncDispose]();
});

Deno.test("a plugin can use each of its grants", async () => {
  assert.deepEqual(await callProbe("wide", "read", createPathPayload("in/note")), { value: "hello" });
  assert.deepEqual(await callProbe("wide", "write", createPathPayload("out/made")), {});
  assert.deepEqual(await callProbe("wide", "write", createPathPayload("plugin-data/wide/made")), {});
  assert.deepEqual(await callProbe("wide", "env", { name: "GRANTED" }), { value: "yes" });
  assert.deepEqual(await callProbe("wide", "fetch", { url: getServerUrl(granted) }), { value: "response" });
});

Deno.test("a plugin cannot access anything beyond its grants", async () => {
  assertDenied(await callProbe("wide", "write", createPathPayload("in/note")));
  assertDenied(await callProbe("wide", "write", createPathPayload("code/wide/mod.ts")));
  assertDenied(await callProbe("wide", "read", createPathPayload("config.yaml")));
  assertDenied(
    await callProbe("wide", "symlink", {
      ...createPathPayload("plugin-data/wide/link"),
      target: "../../config.yaml",
    }),
  );
  assertDenied(await callProbe("wide", "fetch", { url: getServerUrl(other) }));
  assert.deepEqual(other.requestUrls, []);
  assertDenied(await callProbe("narrow", "read", createPathPayload("plugin-data/wide/made")));
  assertDenied(await callProbe("narrow", "read", createPathPayload("code/canary.json")));
  for (const name of ["CANARY", "DENO_DIR"]) assert.deepEqual(await callProbe("wide", "env", { name }), {});
  assert.deepEqual(await callProbe("narrow", "env", { name: "GRANTED" }), {});
});

Deno.test("importing reaches the SDK, but no other file, host or cached package", async () => {
  assert((await callProbe("narrow", "import", { specifier: "bulkhead" })).value.includes("PublicError"));
  assertDenied(
    await callProbe("narrow", "import", { specifier: "./canary.json", options: { with: { type: "json" } } }),
  );
  for (const namespace of ["wide", "narrow"]) {
    const { path } = createPathPayload("node_modules/canary/index.js");
    assertDenied(await callProbe(namespace, "require", { path }));
    assertDenied(await callProbe(namespace, "import", { specifier: path }));
    for (const specifier of ["npm:yaml@2.9.1", "yaml", `${getServerUrl(granted)}module.js`]) {
      assert(
        (await callProbe(namespace, "import", { specifier })).error,
        `${namespace} imported ${specifier}`,
      );
    }
  }
  assert.deepEqual(
    [...granted.requestUrls, ...proxy.requestUrls].filter((url) => url.includes("module.js")),
    [],
  );
});

Deno.test(
  "a granted host is reached through the operator's proxy, which the plugin cannot read",
  async () => {
    await callProbe("wide", "fetch", { url: "http://api.invalid/" });
    assert.deepEqual(proxy.requestUrls, ["http://api.invalid/"]);
    assertDenied(await callProbe("wide", "fetch", { url: "http://other.invalid/" }));
    assert.deepEqual(await callProbe("wide", "env", { name: "HTTP_PROXY" }), {});
  },
);

Deno.test("an import cannot traverse out of Deno's npm directory, which is exempt from permissions", async () => {
  const attempts = listNpmTraversalImports(home, createPathPayload("config.yaml").path);
  assert.equal(attempts.length, 2);
  for (const namespace of ["wide", "narrow"]) {
    for (const attempt of attempts) {
      assert.ok((await callProbe(namespace, "import", attempt)).error, namespace);
    }
  }
});

Deno.test("the running processes have the arguments that audit prints", async () => {
  const { gateway, plugins } = JSON.parse(await home.run(["audit", "--json"], { env: { PORT: "0" } }));
  const normalizeCommand = (command) =>
    command.replaceAll(/bulkhead-[0-9a-f]{12}/g, "SOCKETS").replace(/^.*?run /, "");
  // "wide" declares no dependency, so the placeholder stands for no directory.
  const formatCommand = ({ args }) => normalizeCommand(args.join(" ").replace(",<npm-packages>", ""));
  assert.deepEqual(
    listChildProcesses(server.pid).map(({ command }) => normalizeCommand(command)).sort(),
    [gateway, ...plugins].map(formatCommand).sort(),
  );
});

Deno.test("garbage is collected before it counts as a leak", async () => {
  assert.deepEqual(await callProbe("wide", "churn", { megabytes: 600 }), {});
});

Deno.test("a 10 MB line of output is truncated", async () => {
  await callProbe("narrow", "print", { text: "x", length: 10_000_000 });
  const { message, plugin } = await server.waitForLog(/xxxx/);
  assert.deepEqual([message, plugin], [`${"x".repeat(4096)} [line truncated]`, "narrow"]);
});

Deno.test("output beyond the rate limit is dropped with a notice", async () => {
  await callLimitedProbe("output", "print", { text: "flood", lines: 200_000 });
  await waitForPluginLog("output", /records were dropped/);
  assert(limitedServer.readLogs().filter(({ message }) => message === "flood").length < 10_000);
});

Deno.test("a plugin whose data directory exceeds storage_mb is stopped until space is freed", async () => {
  const path = join(limitedServer.home.path, "plugin-data/data/big");
  await callLimitedProbe("data", "write", { path, bytes: 2 ** 20 + 1 });
  await waitForPluginLog("data", /Raise limits.storage_mb/);
  await Deno.remove(path);
  await waitUntil(async () => (await callLimitedProbe("data", "about")).pid, "the plugin to restart");
});

Deno.test(
  "a deleted file that is still open counts toward storage_mb",
  { ignore: Deno.build.os !== "linux" },
  async () => {
    const path = join(limitedServer.home.path, "plugin-data/deleted/big");
    await callLimitedProbe("deleted", "write_deleted", { path, bytes: 2 ** 21 });
    await waitForPluginLog("deleted", /limits.storage_mb/);
  },
);

Deno.test("`caches` is private to a plugin", async () => {
  assert.deepEqual(await callProbe("wide", "cache", { bytes: 1 }), { value: true });
  assert.deepEqual(await callProbe("narrow", "cache"), { value: false });
});

Deno.test("`caches` counts toward storage_mb", async () => {
  await callLimitedProbe("cache", "cache", { bytes: 2 ** 21 });
  await waitForPluginLog("cache", /Raise limits.storage_mb/);
});

Deno.test("there is no `localStorage`, which every sandbox would share", async () => {
  assert.deepEqual(await callProbe("wide", "local_storage"), { value: "undefined" });
});

Deno.test("Deno's cache of modules that a plugin generates counts toward storage_mb", async () => {
  assert.deepEqual(await callLimitedProbe("modules", "compile", { modules: 6, bytes: 2 ** 20 }), {});
  // The cache is measured at each start, and otherwise only every 30 s.
  Deno.kill((await callLimitedProbe("modules", "about")).pid, "SIGKILL");
  await waitForPluginLog("modules", /make room in [^,]*\/sandboxes\//);
});

Deno.test("a plugin with a net grant trusts the operator's private CA, even by a relative path", {
  ignore: IS_OPENSSL_MISSING,
}, async () => {
  const url = `https://127.0.0.1:${tlsSite.addr.port}/`;
  assert.deepEqual(await callProbe("wide", "fetch", { url }), { value: "hi" });
});
