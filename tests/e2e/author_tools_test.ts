import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { assertRefused, createPackageFiles, writeFiles, writePackage } from "../support/packages.ts";
import { createClient, createHome, ROOT, startServer, waitUntil } from "../support/server.ts";

Deno.test("new refuses an invalid name and a directory that is not empty", async () => {
  await using home = await createHome({ config: {} });
  await writeFiles(home.cwd, { "mine/mod.ts": "mine" });
  await assertRefused(home, ["new", "My Plugin"], /cannot be a plugin's name/);
  await assertRefused(home, ["new", "mine"], /is not an empty directory/);
  assert.equal(await Deno.readTextFile(join(home.cwd, "mine/mod.ts")), "mine");
});

Deno.test("check loads a plugin in a sandbox, and grants its requested permissions only with consent", async () => {
  await using home = await createHome({ config: {}, env: { SECRET: "s3cret" } });
  const directory = await writePackage(home, "curious", { permissions: { env: ["SECRET"] } });
  await writeFiles(directory, {
    "mod.ts": `export function install(host, config) {
      console.log("saw", Deno.env.get("SECRET"), JSON.stringify(config));
      host.plugin({ namespace: "curious", title: "Curious", backend: config.empty ? [] : [{ name: "a", handler() {} }] });
    }`,
  });
  const withoutConsent = await assertRefused(
    home,
    ["check", directory, "--set", "empty=true"],
    /saw undefined[^]*must contribute a browser module/,
  );
  assert.match(withoutConsent.stdout, /read the variable SECRET\nIt runs without that/);

  const { code, stdout, stderr } = await home.cli([
    "check",
    directory,
    "--yes",
    "--set",
    "zip=007",
    "--set",
    "n=7",
  ]);
  assert.match(stderr, /saw \$\{SECRET\} \{"enabled":true,"zip":"007","n":7\}/);
  assert.match(stdout, /curious is valid/);
  assert.equal(code, 0);
  await assertRefused(home, ["check", join(directory, "missing.ts")], /missing.ts does not exist/);
});

/** By default its action returns `version`, or throws if the payload has `shouldThrow`. */
function createSource({ version = "1.0.0", ...options } = {}) {
  const answer = `payload.shouldThrow ? payload.missing.key : "${version}"`;
  return createPackageFiles("single", { answer, ...options })["mod.ts"];
}

/** Runs `bulkhead dev` on one file, whose config entry is disabled and grants the variable `GRANTED`. */
async function startDevServer(initialSource = createSource()) {
  await using stack = new AsyncDisposableStack();
  const home = stack.use(await createHome());
  const file = join(home.cwd, "single.ts");
  /** Renames a new file over the old one, as editors do. */
  async function saveSource(text) {
    await Deno.writeTextFile(`${file}~`, text);
    await Deno.rename(`${file}~`, file);
  }
  await saveSource(initialSource);
  await home.configure({
    server: { host: "0.0.0.0" },
    plugins: [{ use: file, enabled: false, permissions: { env: ["GRANTED"] } }],
  });
  const tempDirectory = await writeFiles(join(home.root, "t"), { ".keep": "" });
  const env = { BULKHEAD_LOG: "", GRANTED: "yes", TMPDIR: tempDirectory };
  const server = stack.use(await startServer(home, { args: ["dev", "single.ts", "--port", "0"], env }));
  const [, password, token] = /password (\S+)\n.*\n(\S+)/.exec(server.stdout.join("\n"));
  const callAction = (payload = {}) => createClient(server.url, token).action("single", "answer", payload);
  return Object.assign(stack.move(), {
    home,
    server,
    tempDirectory,
    password,
    saveSource,
    callAction,
    waitForAnswer: (expected) => waitUntil(async () => (await callAction()).body === expected, expected),
    waitForLog: (pattern) => waitUntil(() => pattern.test(server.stderr.join("\n")), `${pattern}`),
  });
}

let sharedDevServer;
const getSharedDevServer = async () => sharedDevServer ??= await startDevServer();
Deno.test.afterAll(() => sharedDevServer?.[Symbol.asyncDispose]());

Deno.test("dev listens on loopback, and requires the password or token that it prints", async () => {
  const dev = await getSharedDevServer();
  const { server: { url }, password } = dev;
  assert.match(url, /^http:\/\/127.0.0.1:/);
  assert.equal((await createClient(url).get("/api/plugins")).status, 401);
  const login = await createClient(url).post("/api/auth/login", { username: "admin", password }, {
    origin: url,
  });
  assert.equal(login.status, 200);
  assert.equal((await dev.callAction()).status, 200);
});

Deno.test("dev starts with a broken plugin, and serves it with its entry's grants once it is fixed", async () => {
  await using dev = await startDevServer("export const = 1;");
  assert.match(dev.server.stdout.join("\n"), /single does not load/);
  await dev.saveSource(createSource({ answer: `Deno.env.get("GRANTED")` }));
  await dev.waitForAnswer("yes");
});

Deno.test("dev logs the location of an error on import, and keeps the previous version", async () => {
  const dev = await getSharedDevServer();
  const { status, body: previousVersion } = await dev.callAction();
  assert.equal(status, 200);
  await dev.saveSource(createSource({ version: "2.0.0", before: "\n\nthrow new Error('on import');" }));
  await dev.waitForLog(/on import\n +at .*single.ts:3:7/);
  assert.equal((await dev.callAction()).body, previousVersion);
});

Deno.test("dev logs the location of a handler's error", async () => {
  const dev = await getSharedDevServer();
  assert.equal((await dev.callAction({ shouldThrow: true })).status, 502);
  await dev.waitForLog(/reading 'key'\)\n +at .*single.ts:8:/);
});

Deno.test("dev serves the last of a burst of saves", async () => {
  const dev = await getSharedDevServer();
  for (let count = 1; count <= 20; count++) await dev.saveSource(createSource({ version: `burst ${count}` }));
  await dev.waitForAnswer("burst 20");
});

Deno.test("dev deletes its temporary data on exit, and writes nothing to the home", async () => {
  await using dev = await startDevServer();
  await dev.saveSource(createSource({ version: "2.0.0" }));
  await dev.waitForAnswer("2.0.0");
  assert.equal((await dev.server.stop("SIGINT")).code, 0);
  assert.deepEqual([readdirSync(dev.tempDirectory), readdirSync(dev.home.path)], [[".keep"], [
    "config.yaml",
  ]]);
});

Deno.test("dev does not load a plugin whose config violates its configSchema", async () => {
  await using home = await createHome({ config: {} });
  const path = join(ROOT, "plugins/examples/tool-policy");
  await using server = await startServer(home, {
    args: ["dev", path, "--port", "0", "--yes", "--set", "Deny=wipe"],
  });
  assert.match(
    server.stdout.join("\n"),
    /tool-policy does not load: .*config\.Deny: unknown key; did you mean "deny"\?/,
  );
});
