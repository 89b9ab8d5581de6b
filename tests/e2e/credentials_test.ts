import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import {
  connectOAuth,
  createClientEntry,
  disconnect,
  getCallbackUrl,
  getListing,
  saveSecret,
  startOAuthProvider,
  startService,
} from "../support/credentials.ts";
import { startModel } from "../support/model.ts";
import { listChildProcesses, SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { createHome, startBulkhead, waitUntil } from "../support/server.ts";
import { createToolCallReply, getThread, runThread } from "../support/threads.ts";
import { createSignedInClient } from "../support/visitor.ts";

const resources = new AsyncDisposableStack();
let service, provider, model, config, server, admin, alice, bob, browser;

Deno.test.beforeAll(async () => {
  service = resources.use(startService());
  provider = resources.use(await startOAuthProvider());
  model = resources.use(startModel());
  const origins = [service.origin];
  config = {
    model: model.config,
    connections: {
      tracker: { title: "Issue tracker", origins },
      team: { origins, scope: "shared" },
      fixed: { origins, scope: "shared", value: "$FIXED_TOKEN" },
      calendar: { origins, oauth2: provider.config },
      payroll: { origins },
    },
    plugins: [
      ...["tracker", "team", "fixed", "calendar"].map((name) => createClientEntry(name, service)),
      createClientEntry("payroll", service, { access: { roles: ["hr"] } }),
    ],
  };
  server = resources.use(await startBulkhead({ config, env: { FIXED_TOKEN: "fixed-s3cret" } }));
  provider.serveClient(server.url);
  [admin, alice, bob] = ["admin", "alice", "bob"].map(server.as);
  browser = await createSignedInClient(server.url, "alice");
});
Deno.test.afterAll(() => resources.disposeAsync());
Deno.test.afterEach(() =>
  Promise.all([disconnect(alice, "tracker"), disconnect(bob, "tracker"), disconnect(alice, "calendar")])
);

Deno.test("the listing describes each connection that the caller may use", async () => {
  const { body } = await alice.get("/api/connections");
  assert.deepEqual(body[0], {
    name: "tracker",
    title: "Issue tracker",
    scope: "per_user",
    type: "secret",
    connected: false,
    state: "missing",
    plugins: ["tracker_plugin"],
    origins: [service.origin],
    pending_origins: [],
    editable: true,
    updated_at: null,
  });
  assert.deepEqual(
    body.slice(1).map(({ name, type, connected, editable }) => [name, type, connected, editable]),
    [
      ["team", "secret", false, false],
      ["fixed", "secret", true, false],
      ["calendar", "oauth2", false, true],
    ],
  );
});

Deno.test("an action does not run without its connection, and answers 428", async () => {
  const { status, body } = await alice.action("tracker", "noop");
  assert.deepEqual([status, body], [428, {
    detail:
      `The connection "tracker" is not connected. Connect it at ${server.url}/workspace/connections?connect=tracker`,
    connection: "tracker",
  }]);
});

Deno.test("a tool's error names the missing connection and its URL", async () => {
  const { body } = await alice.tool("tracker");
  assert.deepEqual([body.is_error, body.connection], [true, "tracker"]);
  assert.ok(body.content.endsWith(`${server.url}/workspace/connections?connect=tracker`), body.content);
});

Deno.test("a thread keeps the name of the connection that a tool call lacked", async () => {
  model.script(createToolCallReply("tracker"), "Please connect.");
  const { threadId } = await runThread(alice, { message: "List my issues." });
  const result = (await getThread(alice, threadId)).values.messages.find(({ type }) => type === "tool");
  assert.deepEqual([result.is_error, result.connection], [true, "tracker"]);
});

Deno.test("each user's requests carry that user's secret, without its surrounding whitespace", async () => {
  assert.equal((await saveSecret(alice, "tracker", " \talice-s3cret\r\n")).body.connected, true);
  assert.equal((await bob.action("tracker", "noop")).status, 428);
  await saveSecret(bob, "tracker", "bob-s3cret");
  assert.equal(await service.receiveToken(alice, "tracker"), "alice-s3cret");
  assert.equal(await service.receiveToken(bob, "tracker"), "bob-s3cret");
});

Deno.test("replacing or removing a secret applies to the next call", async () => {
  await saveSecret(alice, "tracker", "first-s3cret");
  await service.receiveToken(alice, "tracker");
  await saveSecret(alice, "tracker", "second-s3cret");
  assert.equal(await service.receiveToken(alice, "tracker"), "second-s3cret");
  assert.equal((await disconnect(alice, "tracker")).body.state, "missing");
  assert.equal((await alice.action("tracker", "noop")).status, 428);
});

Deno.test("an invalid secret is refused, and the saved one stays", async () => {
  await saveSecret(alice, "tracker", "kept-s3cret");
  for (
    const [value, expected] of [
      ["line-s3cret\nsecond", /line break/],
      ["  ", /is empty/],
      ["s3cret\u200b", /Character 7 .* not printable ASCII/],
      ["s".repeat(20_000), /longer than 16384/],
      [12, /"value" must be a string/],
      [undefined, /"value" must be a string/],
    ]
  ) {
    const { status, body } = await saveSecret(alice, "tracker", value);
    assert.equal(status, 422);
    assert.match(body.detail, expected);
  }
  assert.equal(await service.receiveToken(alice, "tracker"), "kept-s3cret");
});

Deno.test("a connection that the caller may not use answers like an unknown one", async () => {
  for (const name of ["payroll", "unknown", "constructor"]) {
    for (const { status, body } of [await saveSecret(alice, name, "s3cret"), await disconnect(alice, name)]) {
      assert.deepEqual([status, body.detail], [404, "Connection not found."]);
    }
    assert.equal((await browser.get(`/api/connections/${name}/authorize`)).status, 404);
  }
});

Deno.test("only an admin changes a shared connection, which then serves every user", async () => {
  assert.match((await alice.action("team", "noop")).body.detail, /An administrator can connect it/);
  assert.equal((await saveSecret(alice, "team", "member-s3cret")).status, 403);
  assert.equal((await saveSecret(admin, "team", "team-s3cret")).status, 200);
  assert.equal((await disconnect(alice, "team")).status, 403);
  assert.equal(await service.receiveToken(bob, "team"), "team-s3cret");
  await disconnect(admin, "team");
});

Deno.test("a secret is refused for a connection that has a value or uses OAuth", async () => {
  assert.equal((await saveSecret(admin, "fixed", "other-s3cret")).status, 409);
  assert.equal(await service.receiveToken(alice, "fixed"), "fixed-s3cret");
  assert.equal((await saveSecret(alice, "calendar", "other-s3cret")).status, 422);
});

Deno.test("OAuth stores the provider's token, and returns to `next`", async () => {
  const location = await connectOAuth(browser, "calendar", { query: "?next=/workspace/chats/7" });
  assert.equal(location, `${server.url}/workspace/chats/7`);
  assert.equal(await service.receiveToken(alice, "calendar"), provider.grants.at(-1).access_token);
});

Deno.test("a `next` on another site is ignored", async () => {
  const location = await connectOAuth(browser, "calendar", { query: "?next=//other.example/" });
  assert.equal(location, `${server.url}/`);
});

Deno.test("a callback works only for the login that started the flow, and only once", async () => {
  const callbackUrl = await getCallbackUrl(browser, "calendar");
  for (const username of ["bob", "alice"]) {
    assert.equal((await (await createSignedInClient(server.url, username)).get(callbackUrl)).status, 400);
    assert.equal((await getListing(server.as(username), "calendar")).connected, false);
  }
  assert.equal((await browser.get(callbackUrl)).status, 302);
  assert.equal((await browser.get(callbackUrl)).status, 400);
});

Deno.test("a cancelled authorization keeps the existing token, and links back to `next`", async () => {
  await connectOAuth(browser, "calendar");
  const options = { form: { cancel: "yes" }, query: "?next=/workspace/chats/7" };
  const { status, body } = await browser.get(await getCallbackUrl(browser, "calendar", options));
  assert.equal(status, 403);
  assert.ok(body.includes(`href="${server.url}/workspace/chats/7"`), body);
  assert.equal(await service.receiveToken(alice, "calendar"), provider.grants.at(-1).access_token);
});

Deno.test("another site's link opens the Connections page, and starts no authorization", async () => {
  const { headers } = await browser.get("/api/connections/calendar/authorize", {
    "sec-fetch-site": "cross-site",
  });
  assert.equal(headers.get("location"), `${server.url}/workspace/connections?connect=calendar`);
});

Deno.test("the commands save, list and remove a user's credential on a running server", async () => {
  await server.home.run(["connections", "set", "tracker", "--user", "bob"], {
    input: "\uFEFFcommand-s3cret\r\n",
  });
  assert.equal(await service.receiveToken(bob, "tracker"), "command-s3cret");
  const listing = await server.home.run(["connections", "list"]);
  assert.match(listing, /^tracker +per_user +secret +bob +connected /m);
  assert.match(listing, /^team +shared +secret +- +missing /m);
  await server.home.run(["connections", "remove", "tracker", "--user", "bob"]);
  await waitUntil(async () => (await bob.action("tracker", "noop")).status === 428);
});

Deno.test("the terminal's user is told the command that connects them", async () => {
  await using home = await createHome({
    config: {
      model: model.config,
      connections: { tracker: { origins: [service.origin] } },
      plugins: [createClientEntry("tracker", service)],
    },
  });
  async function runChat() {
    model.script(createToolCallReply("tracker"), "Done.");
    await home.run(["chat", "-n", "List my issues."]);
    return model.requests.at(-1).body.messages.at(-1).content;
  }
  assert.match(await runChat(), /Connect it with "bulkhead connections set tracker"/);
  await home.run(["connections", "set", "tracker"], { input: "local-s3cret" });
  assert.equal(await runChat(), "204");
  assert.equal(service.tokens.at(-1), "local-s3cret");
  await home.run(["connections", "remove", "tracker"]);
});

Deno.test("the commands refuse bad input", async () => {
  for (
    const [args, input, expected] of [
      [["set", "trackr"], "s3cret", /no connection "trackr".*"tracker"/],
      [["set", "tracker"], "a\nb", /line break/],
      [["set", "team", "--user", "bob"], "s3cret", /shared/],
      [["remove", "tracker"], "", /no credential of "tracker" for the user local/],
    ]
  ) {
    const { code, stderr } = await server.home.cli(["connections", ...args], { input });
    assert.equal(code, 1);
    assert.match(stderr, expected);
  }
});

Deno.test("no credential is in the home, a backup, the log, a command line or the audit", {
  ignore: SKIP_WITHOUT_PROCFS,
}, async () => {
  await saveSecret(alice, "tracker", "private-s3cret");
  await connectOAuth(browser, "calendar");
  await Promise.all(["tracker", "calendar"].map((name) => service.receiveToken(alice, name)));
  const { home } = server;
  await home.run(["backup", join(home.root, "backup")]);
  const key = Deno.readTextFileSync(join(home.path, "secret.key")).trim();
  const homeFiles = readdirSync(home.path, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name !== "secret.key");
  const texts = {
    home: homeFiles.map(({ parentPath, name }) => Deno.readTextFileSync(join(parentPath, name))).join(),
    backup: gunzipSync(Deno.readFileSync(join(home.root, "backup"))).toString(),
    log: server.stderr.join(),
    processes: listChildProcesses(server.pid).flatMap(({ args }) => args).join(),
    audit: await home.run(["audit"]),
    listing: JSON.stringify((await alice.get("/api/connections")).body),
  };
  assert.match(texts.backup, /"calendar"/);
  const { access_token, refresh_token } = provider.grants.at(-1);
  for (const secret of ["private-s3cret", "fixed-s3cret", access_token, refresh_token, key]) {
    assert.deepEqual(Object.keys(texts).filter((name) => texts[name].includes(secret)), []);
  }
});

Deno.test("an origin that is added later gets the credential only after the user agrees", async () => {
  await using added = startService();
  await saveSecret(alice, "tracker", "consent-s3cret");
  await saveSecret(bob, "tracker", "bob-s3cret");
  config.connections.tracker = { origins: [service.origin, added.origin] };
  await server.home.configure(config);
  await server.home.run(["reload"]);
  const requestAddedOrigin = (user) => user.action("tracker", "request", { target: added.origin });
  await requestAddedOrigin(alice);
  assert.deepEqual(added.tokens.filter((token) => token?.includes("s3cret")), []);
  assert.equal(await service.receiveToken(alice, "tracker"), "consent-s3cret");
  assert.deepEqual((await getListing(alice, "tracker")).pending_origins, [added.origin]);

  const grantConsent = (origins) => alice.post("/api/connections/tracker/consent", { origins });
  assert.equal((await grantConsent(["https://other.example"])).status, 422);
  assert.deepEqual((await grantConsent([added.origin])).body.pending_origins, []);
  await requestAddedOrigin(alice);
  await requestAddedOrigin(bob);
  assert.deepEqual(added.tokens.filter((token) => token?.includes("s3cret")), ["consent-s3cret"]);
});
