import assert from "node:assert/strict";
import { join } from "node:path";
import { startModel } from "../support/model.ts";
import { ROOT, startBulkhead } from "../support/server.ts";
import { getThread, runThread } from "../support/threads.ts";
import { assertToolFails, assertToolSucceeds } from "../support/tools.ts";

const LEAKY_SOURCE = `export const install = (host) => host.registerTool({
  name: "list_issues",
  description: "Returns a title that has an email address.",
  handler: () => [{ title: "Write to\\ncarol@example.com" }],
});`;
const TRACKER_SOURCE = `export const install = (host) =>
  host.registerTool({ name: "find_ticket", description: "Finds a ticket.", handler() {} });`;
let server, model, alice;

/** Returns a config entry that grants what the example's manifest asks for. */
function createExampleEntry(name, config = {}) {
  const use = join(ROOT, "plugins/examples", name);
  const { permissions } = JSON.parse(Deno.readTextFileSync(join(use, "plugin.json"))).extensions.bulkhead;
  return { use, config, permissions };
}

Deno.test.beforeAll(async () => {
  model = startModel();
  server = await startBulkhead({
    files: { "leaky.ts": LEAKY_SOURCE, "tracker.ts": TRACKER_SOURCE },
    config: {
      model: model.config,
      connections: { tracker: { origins: ["https://api.tracker.example"] } },
      plugins: [
        createExampleEntry("redactor"),
        createExampleEntry("tool-policy", { deny: ["delete"], read_only: ["/memories/fixed/"] }),
        createExampleEntry("shared-memory"),
        { use: "leaky.ts" },
        { use: "tracker.ts", permissions: { connections: ["tracker"] } },
      ],
    },
  });
  alice = server.as("alice");
});

Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

Deno.test("shared-memory: a new thread reads what an earlier one wrote, and another user's does not", async () => {
  const file_path = "/memories/drink.md";
  model.script({ calls: [{ name: "write_file", args: { file_path, content: "Prefers tea." } }] }, "Noted.");
  await runThread(alice, "I prefer tea.");
  assert.match(JSON.stringify(model.requests[0].body.tools), /\/memories\//);
  for (const [user, expected] of [["alice", "1\tPrefers tea."], ["bob", "File not found."]]) {
    model.script({ calls: [{ name: "read_file", args: { file_path } }] }, (request) => request.results[0]);
    assert.equal((await runThread(server.as(user), "What do I drink?")).answer, expected);
  }
});

Deno.test("tool-policy: a denied tool is refused", async () => {
  assert.equal(
    await assertToolFails(alice, "delete", { file_path: "/memories/a" }),
    "Policy forbids the tool delete.",
  );
});

Deno.test("tool-policy: a write in a read-only directory is refused, however the path is spelt", async () => {
  for (const file_path of ["/memories/fixed/a", "memories//./fixed/a"]) {
    const refusal = await assertToolFails(alice, "write_file", { file_path, content: "" });
    assert.equal(refusal, "Policy forbids changes in /memories/fixed/.");
  }
  await assertToolSucceeds(alice, "write_file", { file_path: "/memories/fixed-not/a", content: "" });
});

Deno.test("redactor: a secret reaches neither the stream, the stored thread nor the model", async () => {
  const calls = [
    { name: "list_issues", args: {} },
    { name: "write_file", args: { file_path: "/memories/mail", content: "erin@example.com" } },
    { name: "ls", args: { roles: [{ "heidi@example.com": "admin" }] } },
  ];
  model.script({ text: ["The key is sk-01234", "56789abcdef."], calls }, {
    text: ["Ask dave@exa", "mple.com about the task-planning-and-review."],
  });
  const { raw, answer, threadId } = await runThread(alice, "I am frank@example.com.");
  assert.equal(answer, "Ask [redacted] about the task-planning-and-review.");
  assert.equal(JSON.parse(model.requests[1].results[0])[0].title, "Write to\n[redacted]");
  const allOutput = raw +
    JSON.stringify([await getThread(alice, threadId), model.requests.map(({ body }) => body)]);
  assert.doesNotMatch(allOutput, /sk-01234|carol|dave|erin@|frank|heidi/);
  model.script("Bye.");
  await runThread(alice, "Thanks.", threadId);
  assert.equal(JSON.parse(model.requests[0].results[0])[0].title, "Write to\n[redacted]");
});

Deno.test("redactor: a secret typed into the tool picker is masked too", async () => {
  const tool = { name: "write_file", args: { file_path: "/a.md", content: "grace@example.com" } };
  const { raw, done } = await runThread(alice, { tool });
  assert.equal(done.status, "completed");
  assert.doesNotMatch(raw, /grace/);
});

Deno.test("redactor: a tool's error still names the connection that the user lacks", async () => {
  assert.equal((await alice.post("/api/tools/find_ticket", {})).body.connection, "tracker");
});
