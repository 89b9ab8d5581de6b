import assert from "node:assert/strict";
import { API_KEY, startModel } from "../support/model.ts";
import { createHome } from "../support/server.ts";
import { createToolCallReply } from "../support/threads.ts";

const WEATHER_CALL = createToolCallReply("get_weather", { city: "Paris" });

async function checkModels(config, ...args) {
  await using home = await createHome({ config });
  return await home.cli(["models", "check", ...args]);
}

Deno.test("models check sends one request to each model, and fails if one does", async () => {
  await using broken = startModel();
  await using working = startModel({ provider: "anthropic" });
  broken.otherwise = { status: 500, error: `No capacity for ${API_KEY}` };
  working.script(WEATHER_CALL);
  const { code, stdout, stderr } = await checkModels({ models: { a: broken.config, b: working.config } });
  assert.equal(code, 1);
  assert.match(stdout, /^a \(mock, openai-compatible at .+\): failed\n.*HTTP 500.*No capacity/);
  assert.match(stdout, /^b \(mock, anthropic at .+\): ok$/m);
  assert.ok(!(stdout + stderr).includes(API_KEY));
  assert.deepEqual([broken.requests.length, working.requests.length], [1, 1]);
});

Deno.test("models check NAME contacts only that model, and needs no other section's variables", async () => {
  await using other = startModel();
  await using model = startModel({ context_tokens: 8192 });
  model.script(WEATHER_CALL);
  const config = { models: { other: other.config, local: model.config }, storage: { url: "$UNSET_URL" } };
  const { code, stdout } = await checkModels(config, "local");
  assert.deepEqual([code, other.requests.length], [0, 0]);
  assert.doesNotMatch(stdout, /Ollama/);
});

Deno.test("models check warns about Ollama's truncation without context_tokens", async () => {
  await using model = startModel();
  model.script(WEATHER_CALL);
  const { code, stdout } = await checkModels({ model: model.config });
  assert.equal(code, 0);
  assert.match(stdout, /model\.context_tokens is not set.*Ollama.*silently truncates/);
});

Deno.test("models check fails a reply that does not call the tool correctly", async () => {
  await using model = startModel();
  model.script("Sunny.", createToolCallReply("other"), createToolCallReply("get_weather", "{"));
  const { code, stdout } = await checkModels({
    models: { a: model.config, b: model.config, c: model.config },
  });
  assert.equal(code, 1);
  assert.match(stdout, /without calling the tool.*a tool other than.*without its string argument/s);
});

Deno.test("models check fails for an unknown name", async () => {
  await using model = startModel();
  const { code, stderr } = await checkModels({ models: { local: model.config } }, "locl");
  assert.equal(code, 1);
  assert.match(stderr, /No model is named "locl". config.yaml has: local\./);
});

Deno.test("models check fails if there is no model", async () => {
  const { code, stderr } = await checkModels({});
  assert.equal(code, 1);
  assert.match(stderr, /has no model/);
});
