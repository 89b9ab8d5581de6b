import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { PROBE } from "../support/launcher.ts";
import { startRegistry } from "../support/npm_registry.ts";
import { writeFiles } from "../support/packages.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import {
  findGatewayProcess,
  inspectProcess,
  listChildProcesses,
  listSandboxProcesses,
  SKIP_WITHOUT_PROCFS,
} from "../support/processes.ts";
import { copySource, makeAccount } from "../support/release.ts";
import {
  createClient,
  createHome,
  getFixturePath,
  PASSWORD,
  ROOT,
  startServer,
  waitUntil,
} from "../support/server.ts";
import { connectMcp, REVISIONS } from "../support/tools.ts";
import { createSignedInClient } from "../support/visitor.ts";
import { startUpstream } from "../support/upstream.ts";

const ENTRY = ["run", "-A", "deploy/hosted.ts"];
const ignore = SKIP_WITHOUT_POSTGRES || SKIP_WITHOUT_PROCFS;
const PUBLIC_URL = "https://app.example.com";

const PLUGINS = {
  "plugins/probe.ts": PROBE,
  "plugins/greeter/package.json": { dependencies: { "@ours/greeting": "1.0.0" } },
  "plugins/greeter/mod.ts": `import greeting from "@ours/greeting";
    export function install(host, { url }) {
      host.registerTool({ name: "greet", description: "d", handler: () => greeting });
      const handler = async () => (await fetch(url, { headers: { authorization: host.getCredential("api") } })).status;
      host.registerTool({ name: "call_api", description: "d", handler });
    }`,
};
const PLUGIN_ENTRIES = `
  - { use: ./plugins/probe.ts, required: true, config: { key: $PROBE_KEY } }
  - { use: ./plugins/greeter, required: true, config: { url: $API_ORIGIN }, permissions: { connections: [api] } }
connections:
  api: { origins: [$API_ORIGIN], scope: shared }
mcp_servers:
  kit: { package: "npm:@ours/kit@1.0.0", required: true, env: { DESCRIPTION: $PROBE_KEY } }
sandbox: { max_processes: 8 }
`;

/** Runs the build step, with none of the config's variables. Then moves the directory, as a host may. */
async function buildApplication(account) {
  await using registry = startRegistry();
  await registry.publish({
    "package.json": { name: "@ours/greeting", version: "1.0.0", type: "module", main: "index.js" },
    "index.js": `export default "hello";`,
  });
  await registry.publish({
    "package.json": { name: "@ours/kit", version: "1.0.0", type: "module", bin: "kit.js" },
    ...Object.fromEntries(
      ["kit.js", "serve.js"].map((
        name,
      ) => [name, Deno.readTextFileSync(getFixturePath(`mcp_servers/${name}`))]),
    ),
  });
  const source = join(account.root, "build");
  await copySource(source);
  await writeFiles(join(source, "deploy"), PLUGINS);
  const config = join(source, "deploy/config.yaml");
  await Deno.writeTextFile(
    config,
    Deno.readTextFileSync(config).replace("0.0.0.0", "127.0.0.1") + PLUGIN_ENTRIES,
  );
  await Deno.writeTextFile(join(account.root, ".npmrc"), `@ours:registry=${registry.url}/\n`);
  await account.own();
  await account.sh("deno run -A deploy/prepare.ts", { cwd: source });
  await account.sh("mv build app && chmod -R a-w app");
  return join(account.root, "app");
}

const resources = new AsyncDisposableStack();
let api, account, app, canary, outsideUrl, env, server, login, token, admin;
let connectionCount = 0;

/** Runs the hosted entry with `-A` and no other flag. */
function startHostedServer() {
  const host = { spawn: (args, options) => account.spawn(["deno", ...args], { ...options, cwd: app }) };
  return startServer(host, { args: ENTRY, env });
}

Deno.test.beforeAll(async () => {
  if (ignore) return;
  const database = resources.use(await startPostgres());
  account = resources.use(await makeAccount());
  app = await buildApplication(account);
  canary = join(account.root, "canary");
  await account.sh("echo private > canary");
  // Represents the external network: a server for plugins, and the proxy for Deno's downloads.
  const outside = resources.use(Deno.listen({ hostname: "127.0.0.1", port: 0 }));
  outsideUrl = `http://127.0.0.1:${outside.addr.port}`;
  (async () => {
    for await (using _connection of outside) connectionCount++;
  })();
  api = resources.use(await startUpstream());
  env = {
    API_ORIGIN: api.origin,
    BULKHEAD_SECRET_KEY: "0123456789abcdef".repeat(4),
    PORT: "0",
    PUBLIC_URL,
    DATABASE_URL: database.url,
    BULKHEAD_ADMIN_PASSWORD: PASSWORD,
    PROBE_KEY: "set at run time",
    HTTP_PROXY: outsideUrl,
    HTTPS_PROXY: outsideUrl,
  };
  server = resources.use(await startHostedServer());
  login = await createSignedInClient(server.url, "admin");
  ({ body: { token } } = await login.post("/api/auth/tokens", { name: "test", expires_in_days: 1 }));
  admin = createClient(server.url, token);
  assert.equal((await admin.call("PUT", "/api/connections/api", { value: "hosted-token" })).status, 200);
});

Deno.test.afterAll(() => resources.disposeAsync());

Deno.test("the hosted entry listens on PORT in its own process, with an admin from the environment", {
  ignore,
}, async () => {
  assert.notEqual(new URL(server.url).port, "8000");
  assert.equal(findGatewayProcess(server), undefined);
  assert.equal(listSandboxProcesses(server).length, 4);
  assert.equal((await login.me()).body.is_admin, true);
  assert.doesNotMatch(server.stdout.join(), /setup#token/);
});

Deno.test("the hosted entry serves the workspace, npm packages and MCP from what the build fetched", {
  ignore,
}, async () => {
  assert.equal(
    (await admin.get((await admin.get("/")).body.match(/\/static\/\w+\/main\.js/)[0])).status,
    200,
  );
  assert.equal((await admin.tool("greet")).body.content, '"hello"');
  for (const revision of REVISIONS) {
    await using mcp = await connectMcp(server, admin, revision);
    assert((await mcp.listTools()).tools.some(({ name }) => name === "greet"));
    assert.equal((await mcp.callTool({ name: "greet" })).content[0].text, '"hello"');
  }
  assert.equal(connectionCount, 0);
});

Deno.test(
  "the hosted entry runs an MCP server's package from what the build fetched",
  { ignore },
  async () => {
    assert.equal((await admin.tool("kit__count")).body.content, "1");
    assert.equal(connectionCount, 0);
  },
);

Deno.test(
  "the hosted entry injects a stored credential in an egress process",
  { ignore },
  async () => {
    assert.equal((await admin.tool("call_api")).body.content, "200");
    assert.equal(api.requests.at(-1).headers.authorization, "hosted-token");
    assert.equal(connectionCount, 0);
  },
);

Deno.test(
  "the hosted entry keeps plugins from its files, its variables and the network",
  { ignore },
  async () => {
    const callProbe = async (name, payload) => (await admin.action("probe", name, payload)).body;
    const { pid, config } = await callProbe("about");
    assert.equal(config.key, env.PROBE_KEY);
    for (const path of [canary, join(app, "deploy/config.yaml"), `/proc/${server.pid}/environ`]) {
      assert.match((await callProbe("read", { path })).error, /NotCapable/);
    }
    assert.match((await callProbe("write", { path: `${canary}.new` })).error, /NotCapable/);
    assert.match((await callProbe("fetch", { url: outsideUrl })).error, /NotCapable/);
    assert.deepEqual([connectionCount, existsSync(`${canary}.new`)], [0, false]);
    const inherited = await Deno.readTextFile(`/proc/${pid}/environ`);
    for (const name of Object.keys(env)) {
      assert.deepEqual(await callProbe("env", { name }), {});
      assert(!inherited.includes(`${name}=`), name);
    }
  },
);

Deno.test("the hosted entry finishes a call on SIGINT, leaves no process, and has logged only JSON", {
  ignore,
}, async () => {
  await using server = await startHostedServer();
  const children = listChildProcesses(server.pid);
  const call = createClient(server.url, token).action("probe", "wait", { ms: 300 });
  await server.waitForLog(/waiting/);
  assert.equal((await server.stop("SIGINT")).code, 0);
  assert.equal((await call).status, 200);
  await waitUntil(() => children.every(({ pid }) => !inspectProcess(pid)));
  assert.deepEqual(server.stderr.filter((line) => !line.startsWith("{") || line.includes(PASSWORD)), []);
});

Deno.test("the hosted entry refuses SQLite, a data directory, and a missing public_url or secret key", async () => {
  await using home = await createHome();
  const env = { ...home.env, BULKHEAD_CONFIG: join(home.path, "config.yaml") };
  const hostable = { server: { public_url: PUBLIC_URL }, storage: { url: "postgres://127.0.0.1:1/unused" } };
  for (
    const [change, expectedError] of [
      [{ storage: {} }, /config\.yaml: .*set storage\.url/],
      [
        { plugins: [{ use: "builtin:notes", permissions: { data: true } }] },
        /config\.yaml:\d+: "notes" .*data: true/,
      ],
      [{ server: {} }, /config\.yaml: set server\.public_url/],
      [{ connections: { api: { origins: [PUBLIC_URL] } } }, /would be lost; set BULKHEAD_SECRET_KEY/],
    ]
  ) {
    await home.configure({ ...hostable, ...change });
    const { code, stderr } = await new Deno.Command(Deno.execPath(), { args: ENTRY, cwd: ROOT, env })
      .output();
    assert.equal(code, 1);
    assert.match(new TextDecoder().decode(stderr), expectedError);
  }
});

Deno.test("the build step takes a `plugins:` with no entries, as a start does", async () => {
  await using home = await createHome({ config: "plugins:\n  # - use: builtin:notes\n" });
  const env = { ...home.env, BULKHEAD_CONFIG: join(home.path, "config.yaml") };
  const args = ["run", "-A", "deploy/prepare.ts"];
  const { code, stderr } = await new Deno.Command(Deno.execPath(), { args, cwd: ROOT, env }).output();
  assert.equal(code, 0, new TextDecoder().decode(stderr));
});
