import assert from "node:assert/strict";
import { createFollowUp, createTestClient, HELLO } from "../support/model_client.ts";
import { createOpenAiChunk, startModel } from "../support/model.ts";
import { PROVIDER_NAMES, startProvider } from "../support/providers/mod.ts";

const CALL = { id: "toolu_01A09q90qw90lq917835lq9", name: "ls", args: {} };

const createProviderClient = ({ config }, settings = {}) =>
  createTestClient(config, { name: config.name, ...settings });

for (const provider of PROVIDER_NAMES) {
  Deno.test(`${provider}: usage is requested and read`, async () => {
    using mock = startProvider(provider);
    mock.script({ text: "Hi" });
    const { usage } = await createProviderClient(mock)();
    assert.deepEqual(usage, { inputTokens: 100, outputTokens: 20, cachedTokens: 60 });
  });

  Deno.test(`${provider}: reasoning that the provider no longer accepts does not fail the thread`, async () => {
    using mock = startProvider(provider);
    const providerOptions = {
      anthropic: { signature: "stale" },
      google: { thoughtSignature: "stale" },
      openai: { itemId: "rs_1", reasoningEncryptedContent: "stale" },
      azure: { itemId: "rs_1", reasoningEncryptedContent: "stale" },
    };
    const reasoning = {
      model: mock.config.name,
      blocks: [{ text: "a", providerOptions }],
      fields: {},
      calls: [],
    };
    mock.script({ text: "Hi" });
    const reply = await createProviderClient(mock)(createFollowUp({ content: "", calls: [CALL], reasoning }));
    assert.equal(reply.content, "Hi");
  });
}

Deno.test("reasoning that was stored for openai-compatible is sent back through deepseek", async () => {
  using mock = startProvider("deepseek");
  mock.script({ text: "Hi" });
  const reasoning = { model: mock.config.name, blocks: [], fields: { reasoning_content: "Plan" }, calls: [] };
  await createProviderClient(mock)(createFollowUp({ content: "", calls: [CALL], reasoning }));
  assert.equal(mock.requests[0].messages[1].reasoning_content, "Plan");
});

Deno.test("the phase of OpenAI's text is sent back", async () => {
  using mock = startProvider("openai");
  mock.script({ text: "Looking", calls: [CALL] }, { text: "Hi" });
  const requestReply = createProviderClient(mock);
  await requestReply(createFollowUp(await requestReply()));
  assert.deepEqual(mock.requests[1].input[2], { role: "assistant", content: "Looking", phase: "commentary" });
});

Deno.test("openai-compatible moves to the Responses API when the model requires it", async () => {
  using mock = startProvider("openai");
  mock.script({ text: "Hi" });
  assert.equal((await createProviderClient(mock, { provider: "openai-compatible" })()).content, "Hi");
});

Deno.test("options cannot make OpenAI store a response", async () => {
  using mock = startProvider("openai");
  mock.script({ text: "Hi" });
  await createProviderClient(mock, { options: { store: true, metadata: { cost_center: "a" } } })();
  assert.deepEqual([mock.requests[0].store, mock.requests[0].metadata], [false, { cost_center: "a" }]);
});

Deno.test("Anthropic's cache breakpoints follow the instructions, the previous request and the last message", async () => {
  using mock = startProvider("anthropic");
  mock.script({ text: "Hi" });
  const answer = { id: "a", type: "ai", content: "Hi" };
  const request = { instructions: "Be brief.", messages: [HELLO, answer, HELLO, answer, HELLO], tools: [] };
  await createProviderClient(mock)({ request });
  const [{ system, messages }] = mock.requests;
  assert.deepEqual(
    [system, ...messages.map(({ content }) => content)].map(([block]) => block.cache_control !== undefined),
    [true, false, false, true, false, true],
  );
});

Deno.test("a thought signature that follows the first delta of its call is sent back", async () => {
  await using mock = startModel();
  const extra_content = { google: { thought_signature: "sig" } };
  const deltas = [
    { index: 0, id: "a", function: { name: "ls", arguments: "{}" } },
    { index: 1, id: "b", function: { name: "ls", arguments: "{}" } },
    { index: 0, extra_content },
  ];
  const chunks = deltas.map((call) => createOpenAiChunk({ tool_calls: [call] }));
  mock.script({ chunks: [...chunks, createOpenAiChunk({}, "tool_calls")] }, "Done");
  const requestReply = createTestClient(mock.config);
  await requestReply(createFollowUp(await requestReply()));
  const { tool_calls } = mock.requests[1].body.messages[1];
  assert.deepEqual(tool_calls.map((call) => call.extra_content), [extra_content, undefined]);
});

Deno.test("a think block is sent back to the model that wrote it", async () => {
  await using mock = startModel();
  mock.script({ text: ["<thi", "nk>Plan</think>\n", "Hi"] }, "Done");
  const requestReply = createTestClient(mock.config);
  const reply = await requestReply();
  await requestReply(createFollowUp(reply));
  assert.deepEqual([reply.content, mock.requests[1].body.messages[1].content], [
    "Hi",
    "<think>Plan</think>\nHi",
  ]);
});

const RULES = {
  "Tool call id was toolu_01 but must be a-z, A-Z, 0-9, with a length of 9.": ({ messages }) =>
    /^[a-z\d]{9}$/.test(messages[2].tool_call_id) &&
    messages[1].tool_calls[0].id === messages[2].tool_call_id,
  "Function call is missing a thought_signature in functionCall parts.": ({ messages }) =>
    messages[1].tool_calls[0].extra_content,
  "Unrecognized request argument supplied: stream_options": (body) => !body.stream_options,
};

for (const [error, isAccepted] of Object.entries(RULES)) {
  Deno.test(`a server's rule is learned from one refusal: ${error}`, async () => {
    await using mock = startModel();
    mock.otherwise = ({ body }) => isAccepted(body) ? "Hi" : { status: 400, error };
    const requestReply = createTestClient(mock.config, { maxRetries: 0 });
    const completion = createFollowUp({ content: "", calls: [CALL] });
    await requestReply(completion);
    await requestReply(completion);
    assert.equal(mock.requests.length, 3);
  });
}

for (const content of ["Explain the Responses API", "Explain stream_options"]) {
  Deno.test(`a refusal that quotes one user's message changes no later request: ${content}`, async () => {
    await using mock = startModel();
    mock.otherwise = ({ body }) =>
      body.messages[0].content === content ? { status: 400, error: `Flagged input: ${content}` } : "Hi";
    const requestReply = createTestClient(mock.config, { maxRetries: 0 });
    await assert.rejects(requestReply({ messages: [{ id: "h", type: "human", content }] }));
    assert.equal((await requestReply()).content, "Hi");
    assert.deepEqual(mock.requests.at(-1).body.stream_options, { include_usage: true });
  });
}
