import assert from "node:assert/strict";
import { createAnthropicStream, createOpenAiChunk, startModel } from "../support/model.ts";
import { createTestClient } from "../support/model_client.ts";

async function getUsage(provider, chunks) {
  await using model = startModel({ provider });
  model.script({ chunks });
  return (await createTestClient(model.config)()).usage;
}

const ANSWER = createOpenAiChunk({ content: "Hi" }, "stop");

Deno.test("usage is read from the last Chat Completions chunk", async () => {
  const usage = { prompt_tokens: 30, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 20 } };
  assert.deepEqual(
    await getUsage("openai-compatible", [ANSWER, { choices: [], usage }]),
    { inputTokens: 30, outputTokens: 5, cachedTokens: 20 },
  );
});

Deno.test("usage is absent if the provider reports none, or no valid count", async () => {
  for (const usage of [undefined, {}, "many", { prompt_tokens: "30", completion_tokens: -1 }]) {
    assert.equal(await getUsage("openai-compatible", [{ ...ANSWER, usage }]), undefined);
  }
});

Deno.test("Anthropic's input tokens include those read from and written to the cache", async () => {
  const events = [...createAnthropicStream([[{ type: "text", text: "Hi" }, []]], "end_turn")];
  events[0].message.usage = { input_tokens: 3, cache_read_input_tokens: 20, cache_creation_input_tokens: 7 };
  events.at(-2).usage = { output_tokens: 5 };
  assert.deepEqual(await getUsage("anthropic", events), {
    inputTokens: 30,
    outputTokens: 5,
    cachedTokens: 20,
  });
});
