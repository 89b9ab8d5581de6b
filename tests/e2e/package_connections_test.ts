/** A package that asks for a connection: `plugins install`, `plugins upgrade` and `check`. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { writeFiles } from "../support/packages.ts";
import { createClient, createHome, startServer } from "../support/server.ts";

const ORIGIN = "https://api.tracker.example";
const OAUTH2 = {
  authorization_url: "https://tracker.example/authorize",
  token_url: "https://tracker.example/token",
  scopes: ["read"],
};

const writePackage = (home, settings, version = "1.0.0") =>
  writeFiles(join(home.root, "tracker"), {
    "plugin.json": { name: "tracker", version, extensions: { bulkhead: { entry: "./mod.ts", ...settings } } },
    "mod.ts": `export const install = (host) => ${
      settings.connections && version === "1.0.0" ? 'console.log("got", host.getCredential("tracker"))' : "{}"
    };`,
  });
const readConfigText = (home) => Deno.readTextFile(join(home.path, "config.yaml"));

Deno.test("install shows a package's connection, and writes it with variables for the OAuth client", async () => {
  await using home = await createHome({ config: "plugins: []\n" });
  const path = await writePackage(home, { connections: { tracker: { origins: [ORIGIN], oauth2: OAUTH2 } } });
  const output = await home.run(["plugins", "install", path, "--yes"]);
  assert.match(
    output,
    /do whatever each user's "tracker" credential allows at https:\/\/api.tracker.example/,
  );
  assert.match(output, /sign in at https:\/\/tracker.example\/authorize \(scopes: read\)/);
  assert.match(output, /tracker.example\/token gets the client secret and can obtain every user's token/);
  assert.doesNotMatch(output, /credential is sent in/);
  assert.match(output, /BULKHEAD_TRACKER_CLIENT_ID and BULKHEAD_TRACKER_CLIENT_SECRET/);
  const { connections, plugins } = parse(await readConfigText(home));
  const client = {
    client_id: "$BULKHEAD_TRACKER_CLIENT_ID",
    client_secret: "$BULKHEAD_TRACKER_CLIENT_SECRET",
  };
  assert.deepEqual(connections, { tracker: { origins: [ORIGIN], oauth2: { ...OAUTH2, ...client } } });
  assert.deepEqual(plugins[0].permissions, { connections: ["tracker"] });
});

Deno.test("install shows a credential's location if it is not the Authorization header", async () => {
  await using home = await createHome({ config: "plugins: []\n" });
  const path = await writePackage(home, { connections: { tracker: { origins: [ORIGIN], query: "text" } } });
  assert.match(await home.run(["plugins", "install", path, "--yes"]), /sent in the query parameter "text"/);
});

Deno.test("a manifest cannot get another connection's client secret by a name in another case", async () => {
  const client = { client_id: "id", client_secret: "$BULKHEAD_TRACKER_CLIENT_SECRET" };
  const connections = { Tracker: { origins: [ORIGIN], oauth2: { ...OAUTH2, ...client } } };
  await using home = await createHome({ config: { connections } });
  const configText = await readConfigText(home);
  const path = await writePackage(home, { connections: { tracker: { origins: [ORIGIN], oauth2: OAUTH2 } } });
  const { stderr } = await home.cli(["plugins", "install", path, "--yes"]);
  assert.match(stderr, /BULKHEAD_TRACKER_CLIENT_SECRET, which the config uses for something else/);
  assert.equal(await readConfigText(home), configText);
});

Deno.test("a manifest cannot change the origins of a connection that the config has", async () => {
  const connections = { tracker: { origins: [ORIGIN], scope: "shared", value: "$UNSET_TOKEN" } };
  await using home = await createHome({ config: { connections } });
  const path = await writePackage(home, { connections: { tracker: { origins: ["https://other.example"] } } });
  const output = await home.run(["plugins", "install", path, "--yes"]);
  assert.match(output, /the shared "tracker" credential allows at https:\/\/api.tracker.example,/);
  assert.match(output, /"tracker" is in the config already, so its saved credentials apply/);
  assert.deepEqual(parse(await readConfigText(home)).connections, connections);
});

Deno.test("upgrade --yes shows a new connection, and neither grants nor writes it", async () => {
  await using home = await createHome({ config: "plugins: []\n" });
  await home.run(["plugins", "install", await writePackage(home, {}), "--yes"]);
  await writePackage(home, { connections: { tracker: { origins: [ORIGIN] } } }, "2.0.0");
  assert.match(
    await home.run(["plugins", "upgrade", "tracker", "--yes"]),
    /"tracker" credential[^]*not granted/,
  );
  assert.doesNotMatch(await readConfigText(home), /connections/);
});

Deno.test("check loads a plugin with its manifest's connection, and needs no OAuth client", async () => {
  await using home = await createHome({ config: {} });
  const path = await writePackage(home, { connections: { tracker: { origins: [ORIGIN], oauth2: OAUTH2 } } });
  const { code, stderr } = await home.cli(["check", path, "--yes"]);
  assert.equal(code, 0, stderr);
  assert.match(stderr, /got bulkhead_placeholder/);
  assert.ok(!existsSync(join(home.path, "secret.key")));
});

Deno.test("dev offers a manifest's connection, and takes a pasted token if it has no OAuth client", async () => {
  await using home = await createHome({ config: {} });
  const path = await writePackage(home, { connections: { tracker: { origins: [ORIGIN], oauth2: OAUTH2 } } });
  await using server = await startServer(home, { args: ["dev", path, "--port", "0", "--yes"] });
  const output = server.stdout.join("\n");
  assert.match(output, /Connect "tracker" at http/);
  const client = createClient(server.url, /use this token:\n(\S+)/.exec(output)[1]);
  const { body } = await client.call("PUT", "/api/connections/tracker", { value: "token" });
  assert.deepEqual([body.type, body.connected], ["secret", true]);
});

Deno.test("a new connection does not inherit the credential of a removed one of the same name", async () => {
  const connections = { legacy: { origins: [ORIGIN], scope: "shared" } };
  await using home = await createHome({ config: { connections } });
  await home.run(["connections", "set", "legacy"], { input: "old-s3cret" });
  await home.configure("plugins: []\n");
  const installArgs = ["plugins", "install", await writePackage(home, { connections }, "2.0.0"), "--yes"];
  assert.match((await home.cli(installArgs)).stderr, /connections remove legacy --all-users/);
  assert.match(await home.run(["connections", "remove", "legacy", "--all-users"]), /\(1\)/);
  await home.run(installArgs);
  assert.match(await home.run(["connections", "list"]), /legacy.*missing/);
});

Deno.test("installing a package again in a config without its connection keeps the credential", async () => {
  await using home = await createHome({ config: "plugins: []\n" });
  const connections = { tracker: { origins: [ORIGIN], scope: "shared" } };
  const installArgs = ["plugins", "install", await writePackage(home, { connections }, "2.0.0"), "--yes"];
  await home.run(installArgs);
  await home.run(["connections", "set", "tracker"], { input: "old-s3cret" });
  await home.configure("plugins: []\n");
  await home.run(installArgs);
  assert.match(await home.run(["connections", "list"]), /tracker.*connected/);
});
