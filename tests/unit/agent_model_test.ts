import assert from "node:assert/strict";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { createFollowUp, createTestClient, HELLO, TOOLS } from "../support/model_client.ts";
import { API_KEY, createOpenAiChunk, FOREVER, startModel } from "../support/model.ts";
import { sleep, waitUntil } from "../support/server.ts";

const PROVIDERS = ["openai-compatible", "anthropic"];
const SHORT_RETRY_AFTER = { "retry-after-ms": "1" };

for (const provider of PROVIDERS) {
  Deno.test(`${provider}: each failure says what to do, and none is retried or shows the key`, async () => {
    await using mock = startModel({ provider });
    const requestReply = createTestClient(mock.config);
    const cases = [
      [401, `Incorrect API key provided: ${API_KEY.slice(0, 12)}***`, /Check model\.api_key/],
      [400, "API key not valid. Please pass a valid API key.", /Check model\.api_key/],
      [404, "model: mock", /no model "mock".*model\.name/],
      [400, "This model's maximum context length is 8192 tokens.", /too long.*instructions and tools/],
      [400, "prompt is too long: 210000 tokens > 200000 maximum", /too long/],
      [429, "insufficient_quota", /out of credit/],
      [422, `No good, ${API_KEY}`, /refused the request \(HTTP 422\)/],
    ];
    for (const [status, error, expectedMessage] of cases) {
      mock.script({ status, error });
      const failure = await requestReply().then(assert.fail, (failure) => failure);
      assert.match(failure.message, expectedMessage);
      assert.doesNotMatch(failure.message + failure.providerMessage, /sk-mock/);
      assert.equal(mock.requests.length, 1);
    }
  });

  Deno.test(`${provider}: 429 and 5xx are retried a bounded number of times`, async () => {
    await using mock = startModel({ provider });
    const requestReply = createTestClient(mock.config);
    mock.script(
      { status: 429, headers: SHORT_RETRY_AFTER },
      { status: 529, headers: SHORT_RETRY_AFTER },
      "At last",
    );
    assert.equal((await requestReply()).content, "At last");
    mock.otherwise = { status: 503, headers: SHORT_RETRY_AFTER };
    mock.script();
    await assert.rejects(requestReply(), /failed \(HTTP 503\)/);
    assert.equal(mock.requests.length, 3);
  });

  Deno.test(`${provider}: a model that stops sending times out`, async () => {
    await using mock = startModel({ provider });
    for (const reply of [{ text: ["Hm", FOREVER] }, () => FOREVER]) {
      mock.script(reply);
      await assert.rejects(
        createTestClient(mock.config, { timeoutSeconds: 0.1 })(),
        /sent nothing for 0.1 s/,
      );
    }
  });

  Deno.test(`${provider}: a cancel still reaches a stream after a garbage collection`, async () => {
    await using mock = startModel({ provider });
    mock.script({ text: ["Hm", FOREVER] });
    const cancel = new AbortController();
    const streaming = Promise.withResolvers();
    const refused = assert.rejects(
      createTestClient(mock.config)({ signal: cancel.signal, onText: streaming.resolve }),
    );
    await streaming.promise;
    await sleep(0);
    setFlagsFromString("--expose-gc");
    runInNewContext("gc")();
    cancel.abort();
    await waitUntil(() => mock.requests[0].abandoned, "the disconnect", 5000);
    await refused;
  });

  Deno.test(`${provider}: text and parallel calls are read from an independent mock`, async () => {
    const { LLMock } = await import("@copilotkit/aimock");
    const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 3 });
    const toolCalls = ["Oslo", "Lima"].map((city) => ({
      name: "weather",
      arguments: JSON.stringify({ city }),
    }));
    mock.on({ hasToolResult: true }, { content: "Cold and warm." });
    mock.onMessage("Hello", { toolCalls });
    await mock.start();
    // Not awaited: it waits for the idle connection that `fetch` keeps for reuse.
    using _stopped = { [Symbol.dispose]: () => void mock.stop() };
    const requestReply = createTestClient({ provider, base_url: `${mock.url}/v1` });
    const reply = await requestReply();
    assert.deepEqual(reply.calls.map(({ args }) => args.city), ["Oslo", "Lima"]);
    assert.equal((await requestReply(createFollowUp(reply))).content, "Cold and warm.");
  });
}

Deno.test("Retry-After is waited for, unless it is long or the run is cancelled", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config);
  const times = [];
  const recordRequestTime = (reply) => () => (times.push(Date.now()), reply);
  mock.script(
    recordRequestTime({ status: 429, headers: { "retry-after": "0.7" } }),
    recordRequestTime("Now"),
  );
  await requestReply();
  assert(times[1] - times[0] >= 690);

  mock.script(
    { status: 429, headers: { "retry-after": new Date(Date.now() + 3600_000).toUTCString() } },
    "Never",
  );
  await assert.rejects(requestReply(), /limiting requests/);

  mock.script({ status: 429, headers: { "retry-after": "50" } }, "Never");
  const cancel = new AbortController();
  const pendingReply = requestReply({ signal: cancel.signal });
  await waitUntil(() => mock.requests.length === 1);
  cancel.abort();
  await assert.rejects(pendingReply, { name: "AbortError" });
});

Deno.test("a stream that ends early is retried only if none of its text was shown", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config);
  const start = createOpenAiChunk({ content: "Par" });
  mock.script({ chunks: [start] }, "Whole");
  assert.equal((await requestReply()).content, "Whole");

  for (const rest of [[], ["{Par"], [{ error: { message: "Overloaded", code: 503 } }]]) {
    mock.script({ chunks: [start, ...rest] }, "Whole");
    let shown = "";
    const failure = await requestReply({ onText: (text) => shown += text }).then(
      assert.fail,
      (failure) => failure,
    );
    assert.match(failure.message, /Try again/);
    assert.doesNotMatch(failure.message + failure.providerMessage, /Par/);
    assert.deepEqual([shown, mock.requests.length], ["Par", 1]);
  }
});

Deno.test("a model that keeps writing is not timed out", async () => {
  await using mock = startModel();
  mock.script(() => ({ text: [1, 2, 3, 4, 5, 6].flatMap((n) => [sleep(n * 200), "."]) }));
  assert.equal((await createTestClient(mock.config, { timeoutSeconds: 1 })()).content, "......");
});

Deno.test("an address where nothing listens is named", async () => {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const host = `127.0.0.1:${listener.addr.port}`;
  listener.close();
  const requestReply = createTestClient({ provider: "openai-compatible", base_url: `http://${host}/v1` }, {
    maxRetries: 0,
  });
  await assert.rejects(requestReply(), { message: new RegExp(`^Could not reach the model at ${host}`) });
});

Deno.test("a reply past its limits is refused", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config);
  const createCallsReply = (length) => ({ calls: Array.from({ length }, () => ({ name: "ls" })) });
  mock.script(createCallsReply(128), createCallsReply(129), { text: ["a".repeat(2_000_001), FOREVER] });
  assert.equal((await requestReply()).calls.length, 128);
  await assert.rejects(requestReply(), /more than 128 tool calls/);
  await assert.rejects(requestReply(), /passed 2000000 characters/);
  await waitUntil(() => mock.requests[2].abandoned);
});

Deno.test("reasoning is sent back in the fields in which it was received", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config);
  const createDetails = (more) => ({ reasoning_details: [{ type: "reasoning.text", index: 0, ...more }] });
  const extra_content = { google: { thought_signature: "sig" } };
  const deltas = [
    { reasoning: "a", ...createDetails({ text: "a" }) },
    { reasoning: "b", ...createDetails({ text: "b", signature: "s" }) },
    { tool_calls: [{ index: 0, id: "c", function: { name: "ls", arguments: "{}" }, extra_content }] },
  ];
  mock.script(
    { chunks: [...deltas.map((delta) => createOpenAiChunk(delta)), createOpenAiChunk({}, "tool_calls")] },
    "Done",
  );
  await requestReply(createFollowUp(await requestReply()));
  assert.deepEqual(mock.requests[1].body.messages[1], {
    role: "assistant",
    content: null,
    reasoning: "ab",
    ...createDetails({ text: "ab", signature: "s" }),
    tool_calls: [{ id: "c", type: "function", function: { name: "ls", arguments: "{}" }, extra_content }],
  });
});

Deno.test("roles alternate even where a run ended without an answer", async () => {
  await using mock = startModel();
  const { messages } = createFollowUp({ content: "", calls: [{ id: "c", name: "ls", args: {} }] });
  mock.script("Fine");
  await createTestClient(mock.config)({
    messages: [...messages, HELLO, HELLO, { id: "e", type: "ai", content: "" }, HELLO],
  });
  assert.equal(
    mock.requests[0].body.messages.map(({ role }) => role).join(" "),
    "user assistant tool assistant user assistant user assistant user",
  );
});

for (const provider of PROVIDERS) {
  Deno.test(`${provider}: no tool result is empty, and each schema has properties and no $schema`, async () => {
    await using mock = startModel({ provider });
    const { messages } = createFollowUp({ content: "", calls: [{ id: "c", name: "ls", args: {} }] });
    Object.assign(messages[2], { content: "", is_error: true });
    const inputSchema = { $schema: "https://json-schema.org/draft/2020-12/schema", type: "object" };
    mock.script("Fine");
    await createTestClient(mock.config)({
      request: { instructions: "", messages, tools: [{ ...TOOLS[0], inputSchema }] },
    });
    const [{ results, body: { tools: [tool] } }] = mock.requests;
    assert.match(results[0], /failed/);
    assert.deepEqual(tool.input_schema ?? tool.function.parameters, { type: "object", properties: {} });
  });

  Deno.test(`${provider}: one model's reasoning is not sent to another`, async () => {
    await using mock = startModel({ provider });
    mock.script({ reasoning: "THOUGHT", text: "Hi" }, "Same", "Other");
    const completion = createFollowUp(await createTestClient(mock.config)());
    await createTestClient(mock.config)(completion);
    await createTestClient(mock.config, { name: "another" })(completion);
    assert.deepEqual(mock.requests.map(({ body }) => /THOUGHT/.test(JSON.stringify(body))), [
      false,
      true,
      false,
    ]);
  });
}

Deno.test("a model that requires max_completion_tokens gets the output limit under that name", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config, { maxOutputTokens: 99, maxRetries: 0 });
  const error = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
  mock.script({ status: 400, error }, "One", "Two", { status: 400, error }, "Never");
  assert.deepEqual([(await requestReply()).content, (await requestReply()).content], ["One", "Two"]);
  await assert.rejects(requestReply(), /HTTP 400/);
  assert.deepEqual(
    mock.requests.map(({ body }) => [body.max_tokens, body.max_completion_tokens]),
    [[99, undefined], ...Array(3).fill([undefined, 99])],
  );
});

Deno.test("an error that is streamed as a bare string is explained like any other", async () => {
  await using mock = startModel();
  mock.script({ chunks: [{ error: "The input is too long." }] });
  await assert.rejects(createTestClient(mock.config)(), {
    message: /context window/,
    providerMessage: "The input is too long.",
  });
});

Deno.test("streams that deviate from OpenAI's format are accepted", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config, { maxRetries: 0 });
  const [hi, stop] = [createOpenAiChunk({ content: "Hi" }), createOpenAiChunk({}, "stop")];
  const createCallChunk = (call) => createOpenAiChunk({ tool_calls: [{ index: 0, ...call }] });
  const streams = {
    "a chunk with no choices": [[{ usage: {} }, hi, stop, { choices: null, usage: {} }], []],
    "a null error": [[{ ...hi, error: null }, stop], []],
    "a call that is only padding": [
      [hi, createCallChunk({ id: "", function: { name: "", arguments: "" } }), stop],
      [],
    ],
    "arguments as an object": [
      [hi, createCallChunk({ function: { name: "ls", arguments: { a: 1 } } }), stop],
      [[
        "ls",
        { a: 1 },
      ]],
    ],
    "a call that goes on under another index": [[
      hi,
      createCallChunk({ id: "c", function: { name: "ls", arguments: '{"a"' } }),
      createCallChunk({ index: 1, id: "c", function: { name: "", arguments: ":1}" } }),
      stop,
    ], [["ls", { a: 1 }]]],
    "a call with no name": [[hi, createCallChunk({ id: "c", function: { arguments: "{}" } }), stop], [[
      "unnamed",
      {},
    ]]],
  };
  for (const [description, [chunks, expected]] of Object.entries(streams)) {
    mock.script({ chunks });
    const { content, calls } = await requestReply();
    assert.deepEqual([content, calls.map(({ name, args }) => [name, args])], ["Hi", expected], description);
  }
});

Deno.test("a stream that is empty, ends in an error or has a field of the wrong type is a failure", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config, { maxRetries: 0 });
  const oversizedEvent = `"${"a".repeat(16_000_001)}"`;
  for (
    const chunk of [
      {},
      createOpenAiChunk({ content: "Par" }, "error"),
      createOpenAiChunk({ content: 5 }, "stop"),
      oversizedEvent,
    ]
  ) {
    mock.script({ chunks: [chunk, "[DONE]"] });
    await assert.rejects(requestReply(), /broke off or was not a model's stream/);
  }
});

Deno.test("a reply ends at [DONE], and a response that stays open after it is aborted", async () => {
  await using mock = startModel();
  mock.script({ chunks: [createOpenAiChunk({ content: "Hi" }, "stop"), "[DONE]", FOREVER] });
  assert.equal((await createTestClient(mock.config)()).content, "Hi");
  await waitUntil(() => mock.requests[0].abandoned);
});

Deno.test("a response that ends after [DONE] leaves its connection for the next request", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config);
  const ending = Promise.withResolvers();
  mock.script({ chunks: [createOpenAiChunk({ content: "Hi" }, "stop"), "[DONE]", ending.promise] });
  await requestReply();
  ending.resolve();
  mock.otherwise = "Again";
  const [{ port }] = mock.requests;
  // More at once each time, since the pool prefers the connections that it has opened meanwhile.
  let length = 0;
  await waitUntil(async () => {
    mock.script();
    await Promise.all(Array.from({ length: ++length }, () => requestReply()));
    return mock.requests.some((request) => request.port === port);
  });
});

Deno.test("empty deltas do not keep a silent model from timing out", async () => {
  await using mock = startModel();
  const idle = createOpenAiChunk({
    content: [{ type: "thinking", thinking: [] }, { type: "text", text: "" }],
    reasoning_content: "",
    reasoning_details: [],
    tool_calls: [],
  });
  mock.script({
    chunks: (function* () {
      while (true) yield* [idle, sleep(10)];
    })(),
  });
  await assert.rejects(createTestClient(mock.config, { timeoutSeconds: 0.2 })(), /sent nothing for 0.2 s/);
});

Deno.test("a reply is incomplete without a finish reason, nor after an error of any shape", async () => {
  await using mock = startModel();
  const requestReply = createTestClient(mock.config, { maxRetries: 0 });
  const callStart = createOpenAiChunk({
    tool_calls: [{ index: 0, id: "c", function: { name: "ls", arguments: "" } }],
  });
  const flat = { object: "error", message: "Out of memory", code: 500 };
  for (const rest of [[], [{ detail: "?" }], [flat], [flat, createOpenAiChunk({}, "stop")]]) {
    mock.script({ chunks: [callStart, ...rest, "[DONE]"] });
    await assert.rejects(requestReply(), {
      message: /Try again/,
      providerMessage: rest.includes(flat) ? flat.message : undefined,
    });
  }
});

Deno.test("all buffered data counts towards a reply's length", async () => {
  await using mock = startModel();
  const text = "a".repeat(2_000_001);
  const block = { type: "thinking", thinking: [{ type: "text", text }] };
  const detail = { type: "reasoning.text", text: "" };
  const deltas = [
    { reasoning: text },
    { reasoning_content: text },
    { reasoning_content: "a", reasoning: text },
    { content: [block] },
    ...[{ data: text }, { ...detail, text }, { ...detail, signature: text }].map((piece) => ({
      reasoning_details: [detail, piece],
    })),
    ...[
      { function: { name: text } },
      { id: text },
      { function: { name: "ls" }, extra_content: { google: { thought_signature: text } } },
    ].map((call) => ({ tool_calls: [{ index: 0, ...call }] })),
  ];
  for (const delta of deltas) {
    mock.script({ chunks: [createOpenAiChunk(delta, "stop")] });
    await assert.rejects(createTestClient(mock.config)(), /passed 2000000 characters/);
  }
});

Deno.test("an error response is classified by its status even if its body is truncated", async () => {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const requestReply = createTestClient({
    provider: "openai-compatible",
    base_url: `http://127.0.0.1:${listener.addr.port}`,
  });
  const refused = assert.rejects(requestReply(), /refused the API key/);
  using connection = await listener.accept();
  await connection.read(new Uint8Array(1 << 16));
  await connection.write(new TextEncoder().encode("HTTP/1.1 401 No\r\ncontent-length: 9\r\n\r\n{"));
  await connection.closeWrite();
  await refused;
});
