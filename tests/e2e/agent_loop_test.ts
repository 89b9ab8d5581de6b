import assert from "node:assert/strict";
import { API_KEY, createOpenAiChunk, FOREVER, startModel } from "../support/model.ts";
import { startBulkhead, waitUntil } from "../support/server.ts";
import {
  answerApproval,
  assertPaired,
  createThread,
  createToolCallReply,
  getThread,
  joinRun,
  listPayments,
  runThread,
  startRun,
  TOOLS,
} from "../support/threads.ts";

let model, server, alice;

Deno.test.beforeAll(async () => {
  model = startModel({ max_retries: 1 });
  server = await startBulkhead({
    config: {
      model: model.config,
      agents: { default: { instructions: "Be brief." }, terse: { tool_groups: ["files"], max_steps: 2 } },
      plugins: [
        { name: "bookmarks", use: "builtin:bookmarks", config: { enabled: true } },
        { ...TOOLS, limits: { timeout_seconds: 2 } },
      ],
    },
  });
  alice = server.as("alice");
});
Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

const getToolResults = (run) => run.messages.filter(({ type }) => type === "tool");

async function assertNextTurnWorks(threadId) {
  model.script("Still here.");
  assert.equal((await runThread(alice, "And now?", threadId)).answer, "Still here.");
  assertPaired(model.requests[0].body.messages);
}

Deno.test("a run streams its answer and stores what it streamed", async () => {
  model.script({ text: ["Hel", "lo"] });
  const run = await runThread(alice, "  Say\nhello ");
  assert.deepEqual(run.events.map(({ type }) => type), [
    "run",
    "message",
    "delta",
    "delta",
    "message",
    "done",
  ]);
  assert.equal(run.events[0].title, "Say hello");
  assert.deepEqual([run.answer, run.done], ["Hello", { type: "done", status: "completed" }]);
  assert.match(run.raw, /^event: run\ndata: /);
  assert.equal(run.headers.get("x-accel-buffering"), "no");
  assert.deepEqual((await getThread(alice, run.threadId)).values, {
    title: "Say hello",
    messages: run.messages,
  });
  const [{ body, headers }] = model.requests;
  assert.deepEqual(body.messages[0], { role: "system", content: "Be brief." });
  assert.equal(headers.get("authorization"), `Bearer ${API_KEY}`);
  assert.deepEqual((await alice.get("/api/agent")).body, {
    model: "mock",
    agents: ["default", "terse"],
    models: ["default"],
    agent_models: { default: "default", terse: "default" },
  });
});

Deno.test("the model searches the caller's bookmarks and never sees another user's", async () => {
  for (const name of ["alice", "bob"]) {
    const bookmark = { thread_id: "t", message_id: "m", label: "Recipe", text: `${name}'s soup` };
    assert.equal((await server.as(name).action("community.bookmarks", "save", bookmark)).status, 200);
  }
  const createSearchReply = ({ tools }) =>
    createToolCallReply(tools.find((name) => name.includes("search_bookmarks")), { query: "soup" });
  model.script(
    createSearchReply,
    ({ results }) => JSON.parse(results[0]).items.map(({ text }) => text).join(),
  );
  assert.equal((await runThread(alice, "Find my soup")).answer, "alice's soup");
  assert.doesNotMatch(JSON.stringify(model.requests), /bob/);
});

Deno.test("the calls of one reply run concurrently, and their results keep the calls' order", async () => {
  model.script({ calls: ["a", "b"].map((name) => ({ name: "meet", args: { name } })) }, "Met.");
  await runThread(alice, "Meet");
  assert.deepEqual(model.requests[1].results, ['"a"', '"b"']);
});

Deno.test("a tool that is registered during a run is in its next model request", async () => {
  model.script(createToolCallReply("add_tool"), createToolCallReply("late"), "Done.");
  const run = await runThread(alice, "Grow");
  assert.deepEqual(model.requests.map(({ tools }) => tools.includes("late")), [false, true, true]);
  assert.equal(getToolResults(run)[1].content, '"added late"');
});

Deno.test("empty arguments mean none, other non-objects are tool errors, and the run continues", async () => {
  const deep = `{"a":${"[".repeat(999)}${"]".repeat(999)}}`;
  model.script(
    { calls: ["", '"foo"', "[1]", "{", deep].map((args) => ({ name: "echo", args })) },
    "Went on.",
  );
  const run = await runThread(alice, "Try");
  assert.deepEqual(
    getToolResults(run).map(({ content, is_error }) => [content, is_error]),
    [
      ["{}", false],
      ...Array(4).fill(["Invalid plugin tool input. The arguments must be a JSON object.", true]),
    ],
  );
  assert.equal(run.answer, "Went on.");
  for (const call of model.requests[1].body.messages.at(-6).tool_calls) {
    assert.equal(JSON.parse(call.function.arguments).constructor, Object);
  }
});

Deno.test("calls streamed with no index, with index 0, with one id or none, and finishing on stop all run", async () => {
  const callFactories = [
    (n) => ({ id: `a${n}` }),
    (n) => ({ id: `b${n}`, index: 0 }),
    (n) => ({ id: "same", index: n }),
    (n) => ({ index: n }),
    (n) => ({ id: `a${n}`, index: n }),
  ];
  const threadId = await createThread(alice);
  for (const createCall of callFactories) {
    const chunks = [0, 1].flatMap((n) => [
      { ...createCall(n), type: "function", function: { name: "echo", arguments: '{"n"' } },
      { index: createCall(n).index, function: { arguments: `:${n}}` } },
    ]).map((call) => createOpenAiChunk({ tool_calls: [call] }));
    model.script({ chunks: [...chunks, createOpenAiChunk({}, "stop"), "[DONE]"] }, "Both ran.");
    const run = await runThread(alice, "Echo twice", threadId);
    assert.deepEqual(
      getToolResults(run).map(({ content }) => content),
      ['{"n":0}', '{"n":1}'],
      String(createCall),
    );
    assertPaired(model.requests[1].body.messages);
  }
});

Deno.test("an unknown tool is a tool error, and its name does not break later requests", async () => {
  model.script(createToolCallReply("no such.tool"), "Sorry.");
  const run = await runThread(alice, "Try");
  assert.deepEqual([getToolResults(run)[0].content, run.answer], ['Unknown tool "no such.tool".', "Sorry."]);
  assert.equal(model.requests[1].body.messages.at(-2).tool_calls[0].function.name, "no_such_tool");
});

Deno.test("reasoning is sent back to the provider, also on a later run, and never to a client", async () => {
  model.script({ reasoning: "THOUGHT", ...createToolCallReply("echo") }, "Done.", "Again.");
  const run = await runThread(alice, "Think");
  await runThread(alice, "More", run.threadId);
  for (const { body } of model.requests.slice(1)) assert.equal(body.messages[2].reasoning_content, "THOUGHT");
  const joined = await (await joinRun(alice, run.threadId)).finished;
  assert.doesNotMatch(run.raw + joined.raw + JSON.stringify(await getThread(alice, run.threadId)), /THOUGHT/);
});

Deno.test("an agent has its own tools and stops at its max_steps", async () => {
  model.script(createToolCallReply("ls"), createToolCallReply("ls"), "Too far.");
  const run = await runThread(alice, { message: "Loop", agent: "terse" });
  assert.deepEqual([run.done.status, model.requests.length], ["max_steps", 2]);
  assert(model.requests[0].tools.includes("ls") && !model.requests[0].tools.includes("echo"));
  await assertNextTurnWorks(run.threadId);
});

Deno.test("a cancel aborts the model request and keeps the text so far", async () => {
  model.script({ text: ["Once upon", FOREVER] });
  const run = await startRun(alice, "A story");
  await run.next("delta");
  assert.equal((await alice.post(`/api/threads/${run.threadId}/runs`, { message: "Too" })).status, 409);
  assert.equal((await getThread(alice, run.threadId)).status, "running");
  await alice.post(`/api/threads/${run.threadId}/cancel`);
  await run.finished;
  assert.deepEqual([run.done, run.answer], [{ type: "done", status: "cancelled" }, "Once upon"]);
  await waitUntil(() => model.requests[0].abandoned);
  await assertNextTurnWorks(run.threadId);
});

Deno.test("every call gets one result after a cancel", async () => {
  model.script({ calls: [{ name: "echo" }, { name: "hang" }, { name: "pay" }] });
  const cancelled = await startRun(alice, "Cancel");
  await cancelled.next("approval");
  await waitUntil(() => getToolResults(cancelled).length === 1);
  await alice.post(`/api/threads/${cancelled.threadId}/cancel`);
  await cancelled.finished;
  assert.deepEqual(getToolResults(cancelled).map(({ is_error }) => is_error), [false, true, true]);
  assert.deepEqual(getToolResults(cancelled).map(({ outcome }) => outcome), [
    undefined,
    "interrupted",
    "cancelled",
  ]);
  await assertNextTurnWorks(cancelled.threadId);
});

Deno.test("a tool's timeout or crash is an error result, and the run continues", async () => {
  for (const name of ["hang", "crash"]) {
    model.script(createToolCallReply(name), "It failed.");
    const run = await runThread(alice, "Try");
    assert.deepEqual(model.requests[1].results, ["Plugin tool unavailable or input rejected."]);
    assert.equal(run.answer, "It failed.");
  }
});

Deno.test("a run outlives its client, and a client that joins gets the text so far", async () => {
  const rest = Promise.withResolvers();
  model.script({ text: ["One", " two", rest.promise, " three"] });
  const run = await startRun(alice, "Count");
  await run.next("delta", 1);
  run.disconnect();
  const joined = await joinRun(alice, run.threadId);
  assert.equal((await joined.next("delta")).text, "One two");
  rest.resolve();
  await joined.finished;
  assert.deepEqual(joined.events.map(({ type }) => type), [
    "run",
    "messages",
    "delta",
    "delta",
    "message",
    "done",
  ]);
  assert.equal(joined.answer, "One two three");
});

Deno.test("a call that needs approval waits, and runs once if approved and never if denied", async () => {
  model.script({ calls: [1, 2].map((amount) => ({ name: "pay", args: { amount } })) }, "Settled.");
  const run = await startRun(alice, "Pay");
  const [first, second] = [(await run.next("approval")).approval, (await run.next("approval", 1)).approval];
  const { status, approvals } = await getThread(alice, run.threadId);
  assert.deepEqual([status, approvals], ["waiting", [first, second]]);
  assert.equal((await alice.post(`/api/threads/${run.threadId}/runs`, { message: "Hi" })).status, 409);
  assert.equal((await answerApproval(server.as("bob"), run.threadId, first, true)).status, 404);
  assert.equal((await answerApproval(alice, run.threadId, first, "yes")).status, 422);
  assert.deepEqual(await listPayments(alice, run.threadId), []);

  const responses = await Promise.all([1, 2, 3].map(() => answerApproval(alice, run.threadId, second, true)));
  assert.deepEqual(responses.map(({ status }) => status).sort(), [200, 404, 404]);
  await answerApproval(alice, run.threadId, first, false);
  await run.finished;
  assert.deepEqual(model.requests[1].results, ["The user denied this tool call.", '"paid"']);
  assert.deepEqual(await listPayments(alice, run.threadId), [{ amount: 2 }]);
});

Deno.test("a provider's failure ends the run with advice, without the key, and the thread continues", async () => {
  model.script({ status: 401, error: `Incorrect API key provided: ${API_KEY}` });
  const run = await runThread(alice, "Hi");
  assert.equal(run.done.status, "failed");
  assert.match(run.done.detail, /Check model\.api_key/);
  await server.waitForLog(/model request failed/);
  assert(!(run.raw + server.stderr.join()).includes(API_KEY));
  await assertNextTurnWorks(run.threadId);
});

Deno.test("a reply that reaches the output limit says so, and its unfinished call does not run", async () => {
  model.script({ ...createToolCallReply("echo", ""), finish: "length" }, {
    text: "Half a",
    finish: "length",
  });
  const run = await runThread(alice, "Go on at length");
  assert.deepEqual([getToolResults(run)[0].is_error, run.answer, run.done.status], [
    true,
    "Half a",
    "stopped",
  ]);
  assert.match(run.done.detail, /max_output_tokens/);
});
