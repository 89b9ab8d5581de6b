/** Each denial is tested as shipped, and again with the kernel rules alone. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createFaultsEntry } from "../support/faults.ts";
import { removeDenoPermissions, SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { inspectProcess, SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { createHome, getFixturePath, seedUsers, startServer, waitUntil } from "../support/server.ts";

const CANARY = "canary-7f3a";
const KERNEL_DENIAL = /permission denied|EACCES/i;

function registerDenialTests(layers, hasDenoPermissions) {
  const isSkipped = !hasDenoPermissions && SKIP_WITHOUT_LANDLOCK;
  const testDenial = (title, runTest, ignore = isSkipped) =>
    Deno.test(`${title} (${layers})`, { ignore }, runTest);
  /** For what the kernel rules leave to Deno. */
  const testDenoDenial = (...args) => hasDenoPermissions && testDenial(...args);
  let home, server, externalServer, url, canary;
  let requestCount = 0;

  Deno.test.beforeAll(async () => {
    if (isSkipped) return;
    externalServer = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => {
      requestCount++;
      return new Response(`export default "${CANARY}";`, { headers: { "content-type": "text/javascript" } });
    });
    url = `http://127.0.0.1:${externalServer.addr.port}/`;
    home = await createHome({ env: { SECRET: CANARY, OTHER_SECRET: CANARY } });
    canary = join(home.cwd, "canary.json");
    await Deno.writeTextFile(canary, JSON.stringify(CANARY));
    const permissions = { read: [canary], net: [new URL(url).host], env: ["SECRET"] };
    const granted = {
      name: "granted",
      use: `${getFixturePath("faults")}:twin`,
      config: { namespace: "granted" },
      permissions,
    };
    await home.configure({ plugins: [createFaultsEntry(), granted] });
    if (!hasDenoPermissions) removeDenoPermissions(home);
    server = await startServer(home, { tokens: await seedUsers(home) });
  });

  Deno.test.afterAll(async () => {
    if (isSkipped) return;
    await Promise.all([server.stop(), externalServer.shutdown()]);
    await home[Symbol.asyncDispose]();
  });

  const attemptAccess = (plugin, way, target) => server.as("alice").action(plugin, "reach", { way, target });

  /** Returns the log entry of the denial. */
  async function assertDenied(way, target, expectedError, plugin = "faults") {
    const { status, body, headers } = await attemptAccess(plugin, way, target);
    assert.deepEqual([way, status, body], [way, 502, { detail: "Plugin action failed." }]);
    const logEntry = await server.waitForLog(
      new RegExp(`plugin call failed.*"${headers.get("x-request-id")}"`),
    );
    const isRuntimeError = ["listen", "sqlite", "import_url", "import_npm"].includes(way);
    assert.match(logEntry.error, hasDenoPermissions || isRuntimeError ? expectedError : KERNEL_DENIAL);
    return logEntry;
  }

  testDenial(
    "a plugin reads no file outside its directory, through any API, unless it was granted",
    async () => {
      for (const way of ["read", "node_read", "fetch_file", "import_json", "static_import"]) {
        await assertDenied(way, canary, /Requires read access/);
        assert.match((await attemptAccess("granted", way, canary)).body, new RegExp(CANARY));
      }
      for (const name of ["config.yaml", "db"]) {
        await assertDenied("read", join(home.path, name), /Requires read/, "granted");
      }
    },
  );

  testDenial("a plugin writes nowhere, not even in its own directory", async () => {
    for (const path of [canary, getFixturePath("faults/new.txt")]) {
      await assertDenied("write", path, /Requires write/, "granted");
    }
    await assertDenied("sqlite", join(home.cwd, "new.db"), /attached/);
    assert.equal(await Deno.readTextFile(canary), JSON.stringify(CANARY));
    assert.ok(!existsSync(join(home.cwd, "new.db")));
  });

  testDenial("a plugin sees only the variables that it was granted", async () => {
    assert.deepEqual((await attemptAccess("faults", "env", "SECRET")).body, [null, null]);
    assert.deepEqual((await attemptAccess("granted", "env", "SECRET")).body, [CANARY, CANARY]);
    assert.deepEqual((await attemptAccess("granted", "env", "OTHER_SECRET")).body, [null, null]);
  });

  testDenial(
    "a plugin reaches no server unless it was granted, and downloads no code even then",
    async () => {
      for (const way of ["fetch", "connect"]) await assertDenied(way, url, /Requires net access/);
      for (const plugin of ["faults", "granted"]) await assertDenied("listen", url, /cannot listen/, plugin);
      await assertDenied("import_url", url, /remote|import access/, "granted");
      await assertDenied("import_npm", "yaml@2.9.1", /npm/, "granted");
      await assertDenied("fetch", server.url, /Requires net access/, "granted");
      assert.equal(requestCount, 0);
      assert.match((await attemptAccess("granted", "fetch", url)).body, new RegExp(CANARY));
    },
  );

  testDenial("a plugin starts no process and signals no other", async () => {
    await assertDenied("run", canary, /Requires (run|--allow-run)/);
    await assertDenied("signal", server.pid, /Requires run access.*never grants/);
  });

  testDenoDenial("a plugin loads no native code", async () => {
    await assertDenied("ffi", null, /Requires ffi access.*never grants/);
  });

  testDenoDenial("the log of a denial says which line of config would grant it", async () => {
    const { error } = await assertDenied("fetch", url, /config\.yaml:2\)/);
    assert.ok(error.endsWith(`permissions: { net: ["${new URL(url).host}"] }`), error);
  });

  testDenoDenial("a plugin cannot use the IPC socket again, nor can a Worker of its own", async () => {
    const { args } = inspectProcess((await server.as("alice").action("faults", "pid")).body);
    const socket = args.join(" ").match(/unix:(\S+\.sock)/)[1];
    for (const way of ["link", "remove", "worker"]) await assertDenied(way, socket, /Requires \w+ access/);
  }, SKIP_WITHOUT_PROCFS);

  testDenial("a BroadcastChannel does not reach another plugin", async () => {
    const callBroadcastAction = async (plugin, payload) =>
      (await server.as("alice").action(plugin, "broadcast", payload)).body;
    await callBroadcastAction("faults", { say: "hello" });
    await waitUntil(async () => (await callBroadcastAction("faults", {})).includes("hello"));
    assert.deepEqual(await callBroadcastAction("granted", {}), []);
  });
}

registerDenialTests("as shipped", true);
registerDenialTests("kernel alone", false);
