import assert from "node:assert/strict";
import { createClient, startBulkhead } from "../support/server.ts";
import {
  answerApproval,
  createThread,
  getThread,
  joinRun,
  runThread,
  startRun,
  TOOLS,
} from "../support/threads.ts";

let server, alice;

Deno.test.beforeAll(async () => {
  server = await startBulkhead({ config: { plugins: [TOOLS] } });
  alice = server.as("alice");
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

Deno.test("with no model, a message is refused with the way to add one, and nothing is stored", async () => {
  const threadId = await createThread(alice);
  const { status, body } = await alice.post(`/api/threads/${threadId}/runs`, { message: "Hi" });
  assert.equal(status, 503);
  assert.match(body.detail, /Add a `model:` section/);
  assert.equal((await alice.get("/api/agent")).body.model, null);
  const { events } = await (await joinRun(alice, threadId)).finished;
  assert.deepEqual(events, [{ type: "messages", messages: [] }, { type: "done", status: "completed" }]);
});

Deno.test("with no model, a tool run records the request, the call, its result and the answer", async () => {
  const { messages, done } = await runThread(alice, { tool: { name: "shout", args: { text: "hi" } } });
  assert.deepEqual(messages.map(({ type, content }) => [type, content]), [
    ["human", '/tool shout {"text":"hi"}'],
    ["ai", ""],
    ["tool", '"HI"'],
    ["ai", '"HI"'],
  ]);
  assert.deepEqual(messages[1].tool_calls, [{
    id: messages[2].tool_call_id,
    name: "shout",
    args: { text: "hi" },
  }]);
  assert.equal(done.status, "completed");
});

Deno.test("a tool run asks for approval, unless its token is pre-approved", async () => {
  const run = await startRun(alice, { tool: { name: "pay" } });
  await answerApproval(alice, run.threadId, (await run.next("approval")).approval, true);
  assert.equal((await run.finished).answer, '"paid"');

  const token = await server.home.run(["tokens", "create", "alice", "--pre-approved"]);
  assert.equal(
    (await runThread(createClient(server.url, token), { tool: { name: "pay" } })).answer,
    '"paid"',
  );
});

Deno.test("every route treats another user's thread like a missing one, even for an admin", async () => {
  const threadId = await createThread(alice);
  const body = { title: "x", tool: { name: "echo" }, approved: true };
  const routes = [
    "GET ",
    "PATCH ",
    "DELETE ",
    "POST /runs",
    "GET /events",
    "POST /cancel",
    "POST /approvals/x",
  ];
  for (const id of [threadId, crypto.randomUUID(), "%00"]) {
    for (const [method, path] of routes.map((route) => route.split(" "))) {
      const reply = await server.as("admin").call(
        method,
        `/api/threads/${id}${path}`,
        method === "GET" ? undefined : body,
      );
      assert.deepEqual([reply.status, reply.body.detail], [404, "Thread not found."]);
    }
  }
  assert.equal((await getThread(alice, threadId)).values.title, "");
});

Deno.test("bad requests are refused with their reason, and a value at its limit is not", async () => {
  const path = `/api/threads/${await createThread(alice)}`;
  const cases = [
    ["POST", "/runs", {}, 422, /"message" must be text/],
    ["POST", "/runs", { message: " \n" }, 422, /not empty/],
    ["POST", "/runs", "{", 422, /JSON object/],
    ["POST", "/runs", { message: "😀".repeat(200_000) }, 503, /No model/],
    ["POST", "/runs", { message: "a".repeat(200_001) }, 422, /longer than 200000/],
    ["POST", "/runs", { message: "a".repeat(1 << 20) }, 413, /exceeds 1024 KiB/],
    ["POST", "/runs", { message: "Hi", agent: "constructor" }, 422, /No agent/],
    ["POST", "/runs", { message: "Hi", tool: { name: "echo" } }, 422, /not both/],
    ["POST", "/runs", { tool: { name: "echo", args: [] } }, 422, /an object as "args"/],
    ["POST", "/runs", { tool: { name: "nope" } }, 404, /No tool/],
    ["POST", "/approvals/%00", { approved: true }, 404, /not open/],
    ["PATCH", "", { title: "a".repeat(201) }, 422, /longer than 200/],
    ["PATCH", "", { title: "😀".repeat(200) }, 200, /😀/],
  ];
  for (const [method, route, body, status, text] of cases) {
    const reply = await alice.call(method, path + route, body);
    assert.equal(reply.status, status, String(text));
    assert.match(reply.body.detail ?? reply.body.values.title, text);
  }
  for (const query of ["limit=0", "limit=201", "limit=1e2", "cursor=%00"]) {
    assert.equal((await alice.get(`/api/threads?${query}`)).status, 422);
  }
});
