import assert from "node:assert/strict";
import { join } from "node:path";
import { createClientEntry, getListing, saveSecret, startService } from "../support/credentials.ts";
import { findGatewayProcess, SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { createHome, startBulkhead, startServer } from "../support/server.ts";

const OTHER_KEY = "0123456789abcdef".repeat(4);
const resources = new AsyncDisposableStack();
let service, config, server, home, keyPath;
const readKeyFile = () => Deno.readTextFileSync(keyPath);

Deno.test.beforeAll(async () => {
  service = resources.use(startService());
  config = {
    connections: { tracker: { origins: [service.origin] } },
    plugins: [createClientEntry("tracker", service)],
  };
  server = resources.use(await startBulkhead({ config }));
  home = server.home;
  keyPath = join(home.path, "secret.key");
  await saveSecret(server.as("alice"), "tracker", "alice-s3cret");
});
Deno.test.afterAll(() => resources.disposeAsync());

Deno.test(
  "the key file is private, and outside the gateway's permissions",
  { ignore: SKIP_WITHOUT_PROCFS },
  () => {
    assert.equal(Deno.statSync(keyPath).mode & 0o777, 0o600);
    const readFlag = findGatewayProcess(server).args.find((arg) => arg.startsWith("--allow-read="));
    const readablePaths = readFlag.slice("--allow-read=".length).split(",");
    assert.deepEqual(readablePaths.filter((path) => `${keyPath}/`.startsWith(`${path}/`)), []);
  },
);

Deno.test("no grant or config value gives a plugin the key", async () => {
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => home.configure(config));
  for (
    const [overrides, expected] of [
      [{ permissions: { read: [keyPath] } }, /the secret key/],
      [{ permissions: { env: ["BULKHEAD_SECRET_KEY"] } }, /env grant "BULKHEAD_SECRET_KEY"/],
      [{ config: { key: "$BULKHEAD_SECRET_KEY" } }, /cannot use \$BULKHEAD_SECRET_KEY/],
    ]
  ) {
    await home.configure({ ...config, plugins: [createClientEntry("tracker", service, overrides)] });
    const { code, stderr } = await home.cli(["reload"]);
    assert.equal(code, 1);
    assert.match(stderr, expected);
  }
});

Deno.test("a rotation replaces the key while the server runs", async () => {
  const previousKey = readKeyFile();
  assert.match(await home.run(["secrets", "rotate"]), /Encrypted 1 stored credential with the new key/);
  assert.match(readKeyFile(), /^[\da-f]{64}\n$/);
  assert.notEqual(readKeyFile(), previousKey);
  await saveSecret(server.as("bob"), "tracker", "bob-s3cret");
  assert.equal(await service.receiveToken(server.as("alice"), "tracker"), "alice-s3cret");
  assert.equal(await service.receiveToken(server.as("bob"), "tracker"), "bob-s3cret");
});

Deno.test("an interrupted rotation leaves credentials usable, and is completed by the next", async () => {
  await home.write("secret.key", `${OTHER_KEY}\n${readKeyFile()}`);
  assert.equal((await saveSecret(server.as("bob"), "tracker", "bob-s3cret")).body.connected, true);
  assert.match(await home.run(["secrets", "rotate"]), /Completing an earlier rotation.\nEncrypted 2 stored/);
  assert.equal(readKeyFile(), `${OTHER_KEY}\n`);
  assert.equal(await service.receiveToken(server.as("alice"), "tracker"), "alice-s3cret");
});

Deno.test("a key in the variable is rotated by listing the new one first", async () => {
  const runWithKeys = (keys, args) => home.cli(args, { env: { BULKHEAD_SECRET_KEY: keys.join(",") } });
  const [oldKey, newKey] = [readKeyFile().trim(), "n".repeat(32)];
  assert.match((await runWithKeys([oldKey], ["secrets", "rotate"])).stderr, /NEW,OLD/);
  assert.equal((await runWithKeys([newKey, oldKey], ["secrets", "rotate"])).code, 0);
  assert.match((await runWithKeys([newKey], ["connections", "list"])).stdout, /alice +connected/);
  await home.write("secret.key", newKey);
});

Deno.test("a restored backup has the credentials, which need the key", async () => {
  const backupPath = join(home.root, "backup");
  await home.run(["backup", backupPath]);
  await using restored = await createHome({ config });
  await restored.run(["restore", backupPath]);
  assert.match(await restored.run(["connections", "list"]), /alice +unreadable/);
  await restored.write("secret.key", readKeyFile());
  assert.match(await restored.run(["connections", "list"]), /alice +connected/);
});

Deno.test("a malformed key stops the start, and is not printed", async () => {
  const { code, stderr } = await home.cli(["serve", "--port", "0"], {
    env: { BULKHEAD_SECRET_KEY: "short-s3cret" },
  });
  assert.equal(code, 1);
  assert.match(stderr, /BULKHEAD_SECRET_KEY must hold a secret key of at least 32 characters/);
  assert.doesNotMatch(stderr, /s3cret/);
});

Deno.test("a wrong key is reported, and destroys nothing", async () => {
  const env = { BULKHEAD_SECRET_KEY: "w".repeat(32) };
  await using replica = await startServer(home, { tokens: server.tokens, env });
  const alice = replica.as("alice");
  await replica.waitForLog(/secret key in \$BULKHEAD_SECRET_KEY is not the one that encrypted/);
  assert.equal((await getListing(alice, "tracker")).state, "unreadable");
  for (
    const { status, body } of [
      await alice.action("tracker", "noop"),
      await saveSecret(alice, "tracker", "new"),
    ]
  ) {
    assert.equal(status, 503);
    assert.match(body.detail, /secret key is not the one/);
  }
  assert.equal(await service.receiveToken(server.as("alice"), "tracker"), "alice-s3cret");
});

Deno.test("after the key is lost, only a confirmed reset deletes the credentials", async () => {
  assert.match((await home.cli(["secrets", "reset", "--yes"])).stderr, /nothing to reset/);
  await home.write("secret.key", "l".repeat(32));
  assert.match((await home.cli(["secrets", "rotate"])).stderr, /is not the one that encrypted/);
  assert.equal(readKeyFile(), "l".repeat(32));
  assert.match((await home.cli(["secrets", "reset"])).stderr, /would delete 2 stored credentials/);
  assert.match(await home.run(["secrets", "reset", "--yes"]), /Deleted 2 stored credentials/);
  await saveSecret(server.as("alice"), "tracker", "new-s3cret");
  assert.equal(await service.receiveToken(server.as("alice"), "tracker"), "new-s3cret");
});
