import assert from "node:assert/strict";
import { isMalformed } from "../../src/gateway/models/tool_calls.ts";
import { createFollowUp, createTestClient } from "../support/model_client.ts";
import { createAnthropicStream, FOREVER, startModel } from "../support/model.ts";
import { sleep, waitUntil } from "../support/server.ts";

const HI = [{ type: "text", text: "" }, [{ type: "text_delta", text: "Hi" }]];
const [START, ...REST] = createAnthropicStream([HI], "end_turn");
const createErrorEvent = (type, more) => ({ type: "error", error: { type, message: "Sorry", ...more } });

Deno.test("Anthropic is sent no empty text and no id that it would refuse", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const { messages } = createFollowUp({
    content: "\n",
    calls: [{ id: "functions.ls:0", name: "ls", args: {} }],
  });
  mock.script("Fine");
  await createTestClient(mock.config, { apiKey: undefined })({
    messages: [...messages, { id: "e", type: "ai", content: "" }],
  });
  const [, call, result, ...rest] = mock.requests[0].body.messages;
  assert.deepEqual(call.content, [{ type: "tool_use", id: "functions_ls_0", name: "ls", input: {} }]);
  assert.deepEqual([result.content[0].tool_use_id, rest], ["functions_ls_0", []]);
});

Deno.test("the calls of a reply that the provider's filter stopped are not made", async () => {
  await using mock = startModel({ provider: "anthropic" });
  mock.script({ calls: [{ name: "ls" }], finish: "refusal" });
  const { calls, truncation } = await createTestClient(mock.config)();
  assert.deepEqual(calls, []);
  assert.match(truncation.detail, /content filter/);
});

Deno.test("unknown kinds of event, block and delta are skipped, and a server's own tool call is not run", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const blocks = [
    [{ type: "server_tool_use", id: "s", name: "ls" }, [{ type: "input_json_delta", partial_json: "{}" }]],
    [{ type: "novel" }, [{ type: "text_delta", text: "?" }]],
    [{ type: "text", text: "H" }, [{ type: "novel_delta", text: "?" }, { type: "text_delta", text: "i" }]],
  ];
  mock.script({
    chunks: [
      { type: "novel", message: "Not an error" },
      START,
      ...createAnthropicStream(blocks, "end_turn"),
      FOREVER,
    ],
  });
  const { content, calls } = await createTestClient(mock.config)();
  assert.deepEqual([content, calls], ["Hi", []]);
  await waitUntil(() => mock.requests[0].abandoned);
});

Deno.test("an error inside a stream is explained by its type, and retried if that could help", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const cases = [
    ["overloaded_error", /HTTP 529/, 2],
    ["novel_error", /HTTP 500/, 2],
    ["authentication_error", /Check model\.api_key/, 1],
    ["billing_error", /out of credit/, 1],
    ["request_too_large", /too long/, 1],
    ["novel_error", /Check model\.api_key/, 1, { code: "401", responseHeaders: null }],
  ];
  for (const [type, expectedMessage, attempts, more] of cases) {
    mock.script({ chunks: [START, createErrorEvent(type, more)] }, {
      chunks: [createErrorEvent(type, more)],
    });
    await assert.rejects(createTestClient(mock.config, { maxRetries: 1 })(), expectedMessage);
    assert.equal(mock.requests.length, attempts, type);
  }
});

Deno.test("a stream with no stop reason or no message_stop, or with a second message or unexpected arguments, is a failure", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const [reason, stop] = REST.slice(-2);
  const unexpectedDelta = { type: "content_block_delta", index: 7, delta: { type: "input_json_delta" } };
  for (
    const rest of [[stop], [reason], [unexpectedDelta, reason, stop], [reason, "[DONE]"], [{
      ...START,
      message: { id: "msg_2" },
    }, ...REST]]
  ) {
    mock.script({ chunks: [START, ...REST.slice(0, -2), ...rest] });
    await assert.rejects(createTestClient(mock.config, { maxRetries: 0 })(), /broke off/);
  }
});

Deno.test("a call that the output limit cut off before its arguments is not run with none", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const calls = [{ name: "ls", args: "" }, { name: "delete", args: "" }];
  mock.script({ calls, finish: "max_tokens" });
  assert.deepEqual((await createTestClient(mock.config)()).calls.map(isMalformed), [false, true]);
});

Deno.test("all buffered data counts towards a reply's length", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const long = "a".repeat(2_000_001);
  const blocks = [
    [{ type: "redacted_thinking", data: long }, []],
    [{ type: "thinking" }, [{ type: "signature_delta", signature: long }]],
    [{ type: "tool_use", name: "ls", input: { long } }, []],
    [{ type: "tool_use", name: long }, []],
  ];
  const content = Array(20_001).fill({ type: "thinking" });
  const streams = blocks.map((block) => createAnthropicStream([block], "end_turn"));
  for (const chunks of [...streams, [{ ...START, message: { content } }, ...REST]]) {
    mock.script({ chunks });
    await assert.rejects(createTestClient(mock.config)(), /passed 2000000 characters/);
  }
});

Deno.test("empty deltas do not keep a silent model from timing out", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const empty = { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "" } };
  mock.script({
    chunks: (function* () {
      while (true) yield* [empty, sleep(10)];
    })(),
  });
  await assert.rejects(createTestClient(mock.config, { timeoutSeconds: 0.2 })(), /sent nothing for 0.2 s/);
});

Deno.test("thinking that is not shown keeps a model from timing out", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const hidden = { type: "thinking_delta", thinking: "", estimated_tokens: 50 };
  const deltas = [1, 2, 3, 4, 5, 6].flatMap((n) => [sleep(n * 200), hidden]);
  mock.script({ chunks: createAnthropicStream([[{ type: "thinking" }, deltas], HI], "end_turn") });
  assert.equal((await createTestClient(mock.config, { timeoutSeconds: 1 })()).content, "Hi");
});

Deno.test("reasoning is sent back as it was signed, whatever other blocks are sent", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const unexpectedDeltas = [{ type: "thinking_delta", thinking: "?" }, {
    type: "signature_delta",
    signature: "?",
  }];
  const blocks = [
    [{ type: "redacted_thinking", data: "sealed" }, unexpectedDeltas],
    [{ type: "thinking", thinking: "plan" }, [{ type: "text_delta", text: "Oh. " }, {
      type: "signature_delta",
      signature: "",
    }]],
    [{ type: "novel" }, unexpectedDeltas],
    [HI[0], [...unexpectedDeltas, ...HI[1]]],
  ];
  mock.script({ chunks: createAnthropicStream(blocks, "end_turn") }, "Done");
  const requestReply = createTestClient(mock.config);
  await requestReply(createFollowUp(await requestReply()));
  assert.deepEqual(mock.requests[1].body.messages[1].content, [
    { type: "redacted_thinking", data: "sealed" },
    { type: "thinking", thinking: "plan", signature: "" },
    { type: "text", text: "Oh. Hi" },
  ]);
});

Deno.test("a call runs once if its start is repeated, and not at all if its arguments may have been lost", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const start = {
    type: "content_block_start",
    index: 0,
    content_block: { type: "tool_use", id: "c", name: "ls" },
  };
  const stop = { type: "content_block_stop", index: 0 };
  const unknown = { type: "content_block_delta", index: 0, delta: { type: "novel_delta" } };
  for (
    const [events, malformed] of [[[start, start, stop], false], [[start], true], [
      [start, unknown, stop],
      true,
    ]]
  ) {
    mock.script({ chunks: [START, ...events, ...REST.slice(-2)] });
    assert.deepEqual((await createTestClient(mock.config)()).calls.map(isMalformed), [malformed]);
  }
});

Deno.test("thinking between text and calls is sent back at its original index, and never ends a turn", async () => {
  await using mock = startModel({ provider: "anthropic" });
  const createThinkingBlock = (thinking) => ({ type: "thinking", thinking, signature: "s" });
  const createCallBlock = (id) => ({ type: "tool_use", id, name: "ls", input: {} });
  const createTextBlock = (text) => ({ type: "text", text });
  const written = [
    createThinkingBlock("A"),
    createTextBlock("One"),
    createThinkingBlock("B"),
    createCallBlock("a"),
    createThinkingBlock("C"),
    createTextBlock("Two"),
    createCallBlock("b"),
  ];
  mock.script(
    { chunks: createAnthropicStream(written.map((block) => [block, []]), "tool_use") },
    "Done",
    "Done",
  );
  const requestReply = createTestClient(mock.config);
  const reply = await requestReply();
  await requestReply(createFollowUp(reply));
  await requestReply(createFollowUp({ ...reply, content: "No", calls: [] }));
  const sent = mock.requests.slice(1).map(({ body }) => body.messages[1].content);
  assert.deepEqual(sent, [written, [createThinkingBlock("A"), createTextBlock("No")]]);
});
