/** The github-issues example, against a mock of GitHub. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { startGithub } from "../support/github.ts";
import { ROOT, startBulkhead, waitUntil } from "../support/server.ts";
import { assertToolFails, assertToolSucceeds } from "../support/tools.ts";
import { createSignedInClient } from "../support/visitor.ts";

const resources = new AsyncDisposableStack();
let github, server, admin, alice, bob, toolName;

async function connectGithub(username, login) {
  const client = await createSignedInClient(server.url, username);
  github.signedInLogin = login;
  let location = "/api/connections/github/authorize";
  // To GitHub, to the callback, and to the workspace.
  for (let count = 0; count < 3; count++) location = (await client.get(location)).headers.get("location");
  assert.match(location, /\/workspace\/connections/);
}

Deno.test.beforeAll(async () => {
  github = resources.use(startGithub());
  server = resources.use(await startBulkhead({ config: github.config }));
  [admin, alice, bob] = ["admin", "alice", "bob"].map(server.as);
  toolName = (await alice.get("/api/tools")).body.find(({ name }) => name.includes("_list_issues_")).name;
  await connectGithub("alice", "alice-at-github");
  await connectGithub("bob", "bob-at-github");
});
Deno.test.afterAll(() => resources.disposeAsync());

const callList = (client, payload = {}) => client.action("example.github", "list", payload);
const listTitles = async (client) => (await callList(client)).body.issues.map(({ title }) => title);
const getWebhook = async (client) => ({
  url: (await client.get("/api/webhooks")).body[0].url,
  secret: (await callList(client)).body.secret,
});

async function runSync() {
  assert.equal((await admin.post("/api/admin/schedules/github-issues/sync/run")).status, 202);
  return await waitUntil(async () => {
    const [{ running, last_run }] = (await admin.get("/api/admin/schedules")).body;
    return !running && last_run;
  });
}

Deno.test("the tool acts with each user's own token", async () => {
  for (const [client, login] of [[alice, "alice-at-github"], [bob, "bob-at-github"]]) {
    assert.deepEqual(JSON.parse(await assertToolSucceeds(client, toolName, { repository: "acme/app" })), [
      {
        number: 1,
        title: `An open issue that ${login} can see`,
        html_url: "https://github.com/acme/app/issues/1",
      },
    ]);
  }
});

Deno.test("the tool reports a missing repository", async () => {
  assert.equal(
    await assertToolFails(alice, toolName, { repository: "acme/none" }),
    "There is no such repository.",
  );
});

Deno.test("the tool's zod schema is offered as JSON Schema, and checks the arguments", async () => {
  const { input_schema } = (await alice.get("/api/tools")).body.find(({ name }) => name === toolName);
  assert.deepEqual(input_schema.required, ["repository"]);
  assert.deepEqual(input_schema.properties.state.enum, ["open", "closed", "all"]);
  for (const args of [{}, { repository: "acme/.." }, { repository: "acme/app", state: "new" }]) {
    assert.match(
      await assertToolFails(alice, toolName, args),
      /^Invalid plugin tool input\. (repository|state): Invalid /,
    );
  }
});

Deno.test("the schedule syncs each connected user, and no other", async () => {
  github.assignedTitles = { "alice-at-github": ["For Alice"], "bob-at-github": ["For Bob"] };
  assert.partialDeepStrictEqual(await runSync(), { outcome: "ok", call_count: 2 });
  github.assignedTitles = {};
  assert.deepEqual([await listTitles(alice), await listTitles(bob)], [["For Alice"], ["For Bob"]]);
});

Deno.test("a signed delivery syncs its user's issues", async () => {
  const { url, secret } = await getWebhook(alice);
  github.assignedTitles = { "alice-at-github": ["Delivered"] };
  assert.equal(await github.deliverEvent(url, secret), 204);
  assert.deepEqual(await listTitles(alice), ["Delivered"]);
});

Deno.test("a delivery with another user's signature, and a ping, change nothing", async () => {
  const [{ url, secret }, other, titles] = [
    await getWebhook(alice),
    await getWebhook(bob),
    await listTitles(alice),
  ];
  github.assignedTitles = { "alice-at-github": ["Not synced"] };
  assert.equal(await github.deliverEvent(url, other.secret), 401);
  assert.equal(await github.deliverEvent(url, secret, "ping"), 204);
  assert.deepEqual(await listTitles(alice), titles);
});

Deno.test("disconnecting stops a user's webhook and schedule", async () => {
  const { url, secret } = await getWebhook(bob);
  assert.equal((await bob.call("DELETE", "/api/connections/github")).status, 200);
  await waitUntil(async () => await github.deliverEvent(url, secret) === 428, "status 428", 5000);
  assert.partialDeepStrictEqual(await runSync(), { outcome: "ok", call_count: 1 });
});

Deno.test("a token that was revoked at GitHub gets a clear error", async () => {
  github.revokeTokens();
  const { status, body } = await callList(alice, { refresh: true });
  assert.deepEqual([status, body.detail], [422, "GitHub refused the token. Reconnect it."]);
});

Deno.test("the guide's excerpts are in the example", async () => {
  const readFile = (path) => Deno.readTextFile(join(ROOT, path));
  const guide = await readFile("docs/guides/connector.md");
  const source = await readFile("plugins/examples/github-issues/mod.ts");
  const lines = [...guide.matchAll(/```ts.*\n([^]*?)```/g)].flatMap(([, code]) => code.split("\n"));
  assert.ok(lines.length > 0);
  assert.deepEqual(lines.filter((line) => !line.includes("…") && !source.includes(line.trim())), []);
  const manifest = JSON.parse(await readFile("plugins/examples/github-issues/plugin.json"));
  assert.deepEqual(
    { entry: "./mod.ts", ...JSON.parse(/```json\n([^]*?)```/.exec(guide)[1]) },
    manifest.extensions.bulkhead,
  );
});
