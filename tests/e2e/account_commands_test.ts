import assert from "node:assert/strict";
import { gunzipSync } from "node:zlib";
import {
  createClient,
  createHome,
  PASSWORD,
  seedUsers,
  sleep,
  startServer,
  waitUntil,
} from "../support/server.ts";
import { openTerminal } from "../support/pty.ts";
import { createCookieClient, createSignedInClient } from "../support/visitor.ts";

const STORE_PLUGIN = `export function install(host) {
  host.plugin({ namespace: "keeper", title: "Keeper", enabled: true, backend: [
    { name: "keep", handler: ({ text }, { store }) => store.set("kept", text) },
  ] });
}`;

let home, server, seededTokens;
Deno.test.beforeAll(async () => {
  home = await createHome({ config: {}, files: { "extensions/keeper.ts": STORE_PLUGIN } });
  seededTokens = await seedUsers(home);
  await home.run(["users", "add", "Zoë", "--admin", "--password-stdin"], { input: PASSWORD });
  server = await startServer(home);
});
Deno.test.afterAll(() => server.stop().then(home[Symbol.asyncDispose]));

const getAuthStatus = async (token) => (await createClient(server.url, token).get("/api/auth/me")).status;

async function assertFails(args, pattern, input = undefined) {
  const { code, stdout, stderr } = await home.cli(args, { input });
  assert.deepEqual([code === 0, stdout], [false, ""], args.join(" "));
  assert.match(stderr, pattern);
}

Deno.test("adding an admin invalidates the setup link", async () => {
  await using emptyHome = await createHome({ config: {} });
  await using emptyServer = await startServer(emptyHome);
  const token = await waitUntil(() => emptyServer.stdout.join("\n").match(/\/setup#token=(\S+)/)?.[1]);
  await emptyHome.run(["users", "add", "ada", "--admin", "--password-stdin"], { input: PASSWORD });
  const body = { token, username: "x", password: PASSWORD };
  assert.equal((await createCookieClient(emptyServer.url).post("/api/auth/setup", body)).status, 403);
});

Deno.test("--password-stdin strips a byte order mark and the line ending, but not spaces", async () => {
  await home.run(["users", "add", "Noël", "--admin", "--password-stdin"], {
    input: "\ufeff spaces count \r\n",
  });
  const { body } = await createCookieClient(server.url).login("noël", " spaces count ");
  assert.deepEqual([body.username, body.is_admin], ["Noël", true]);
});

Deno.test("users list shows the role, state, sign-in method, last sign-in and ID", async () => {
  await createSignedInClient(server.url, "zoë");
  assert.match(await home.run(["users", "list"]), /^Zoë +admin +active +password +\d{4}-\d\d-\d\d +\S{36}$/m);
});

Deno.test("bad input is refused with its reason", async () => {
  const getAddArgs = (name) => ["users", "add", name, "--password-stdin"];
  await assertFails(getAddArgs("ZOË"), /is taken/, PASSWORD);
  await assertFails(getAddArgs("Local"), /reserved/, PASSWORD);
  await assertFails(getAddArgs("two words"), /letters, digits/, PASSWORD);
  await assertFails(getAddArgs("sam"), /at least 8/, "short\n");
  await assertFails(getAddArgs("sam"), /single line/, "two lines\nof text\n");
  await assertFails(getAddArgs("sam"), /UTF-8/, new Uint8Array([0xff, 0xfe, ...Array(20).fill(65)]));
  await assertFails(["users", "add", "sam"], /--password-stdin/);
  await assertFails(["tokens", "create", "local"], /no user "local"/);
  await assertFails(["tokens", "create", "zoë", "--expires-in-days", "soon"], /whole number of days/);
  await assertFails(["tokens", "revoke", "nothing"], /no such token/);
});

Deno.test("the password prompt asks twice and does not echo", async () => {
  await using terminal = openTerminal(home, ["users", "add", "typist"]);
  await terminal.waitForOutput(/Password: /);
  await terminal.typeKeys(`${PASSWORD}x\x7f\r`);
  await terminal.waitForOutput(/Repeat/);
  await terminal.typeKeys(`${PASSWORD}\r`);
  assert.equal((await terminal.exited).code, 0, terminal.getScreenText());
  assert.doesNotMatch(terminal.getRawOutput(), /horse/);
  await createSignedInClient(server.url, "typist");
});

Deno.test("tokens are listed without their secret, and revoked by id or by value", async () => {
  const flags = ["--name", "nightly job", "--expires-in-days", "7", "--pre-approved"];
  const { stdout } = await home.cli(["tokens", "create", "zoë", ...flags]);
  assert.match(stdout, /^bh_token_[\da-f]{64}\n$/);
  const tokens = [stdout.trim(), await home.run(["tokens", "create", "zoë"])];
  const listing = await home.run(["tokens", "list"]);
  assert.match(listing, /Zoë +\S+ +never +no +command line$/m);
  assert.doesNotMatch(listing, /bh_token/);
  await home.run(["tokens", "revoke", listing.match(/^(\S+) +Zoë +[\d-]+ +[\d-]+ +yes +nightly job$/m)[1]]);
  assert.deepEqual([await getAuthStatus(tokens[0]), await getAuthStatus(tokens[1])], [401, 200]);
  await home.run(["tokens", "revoke", tokens[1]]);
  assert.doesNotMatch(await home.run(["tokens", "list", "zoë"]), /Zoë/);
});

Deno.test("disabling suspends a user's tokens and ends their logins", async () => {
  const token = seededTokens.alice;
  const alice = await createSignedInClient(server.url, "alice");
  await home.run(["users", "disable", "alice"]);
  assert.deepEqual([await getAuthStatus(token), (await alice.login("alice")).status], [401, 401]);
  await home.run(["users", "enable", "alice"]);
  assert.deepEqual([await getAuthStatus(token), (await alice.me()).status], [200, 401]);
});

Deno.test("passwd replaces the password", async () => {
  await home.run(["users", "passwd", "bob", "--password-stdin"], { input: "another password" });
  const client = createCookieClient(server.url);
  assert.equal((await client.login("bob")).status, 401);
  assert.equal((await client.login("bob", "another password")).status, 200);
});

Deno.test("removing a user deletes their tokens, threads and records, and nobody else's", async () => {
  const tokenIds = {};
  const tokens = { leaver: await home.addUser("leaver"), admin: seededTokens.admin };
  for (const [name, token] of Object.entries(tokens)) {
    const user = createClient(server.url, token);
    tokenIds[name] = (await user.get("/api/auth/tokens")).body[0].id;
    assert.equal((await user.action("keeper", "keep", { text: `${name}'s record` })).status, 200);
    const { thread_id } = (await user.post("/api/threads")).body;
    assert.equal(
      (await user.call("PATCH", `/api/threads/${thread_id}`, { title: `${name}'s thread` })).status,
      200,
    );
  }
  await home.run(["users", "remove", "leaver"]);
  await home.run(["backup", "after.backup"]);
  const backup = gunzipSync(await Deno.readFile(`${home.cwd}/after.backup`)).toString();
  for (const text of [tokenIds.admin, "admin's record", "admin's thread"]) {
    assert.ok(backup.includes(text), text);
  }
  // The event log keeps the name and the token's id until its retention period ends.
  const otherTables = backup.split(/^(?=\{"table")/m).filter((section) =>
    !section.startsWith('{"table":"events"')
  ).join();
  for (const text of [tokenIds.leaver, "leaver"]) assert.ok(!otherTables.includes(text), text);
});

Deno.test("a user who is removed during their requests leaves no records, and gets no 500", async () => {
  const busy = createClient(server.url, await home.addUser("busy"));
  const statuses = new Set();
  async function sendRequests() {
    for (; !statuses.has(401); await sleep(50)) {
      statuses.add((await busy.action("keeper", "keep", { text: "late record" })).status);
      statuses.add((await busy.post("/api/threads")).status);
    }
  }
  await Promise.all([
    sendRequests(),
    waitUntil(() => statuses.size > 0).then(() => home.run(["users", "remove", "busy"])),
  ]);
  await home.run(["backup", "busy.backup"]);
  assert.ok(!gunzipSync(await Deno.readFile(`${home.cwd}/busy.backup`)).includes("late record"));
  assert.deepEqual([...statuses].filter((status) => status >= 300), [401]);
});
