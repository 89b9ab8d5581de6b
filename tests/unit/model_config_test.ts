import assert from "node:assert/strict";
import { deferUnreachableModels } from "../../src/launcher/reload/pending_models.ts";
import { parseTestConfig, setEnvironmentVariables } from "../support/planning.ts";

const parseConfig = (config) => parseTestConfig({ path: "/no-such-home" }, config);
const parseModel = (model) => parseConfig({ model: { name: "m", ...model } }).models[0];
const createModel = (host) => ({ name: "m", base_url: `http://${host}.example` });

Deno.test("a hosted provider has a default base_url", () => {
  assert.deepEqual(
    ["openai", "anthropic", "google", "deepseek"].map((provider) => parseModel({ provider }).baseUrl),
    [
      "https://api.openai.com/v1",
      "https://api.anthropic.com/v1",
      "https://generativelanguage.googleapis.com/v1beta",
      "https://api.deepseek.com",
    ],
  );
});

Deno.test("provider defaults to openai only for OpenAI's own hosts", () => {
  const hosts = ["api.openai.com", "eu.api.openai.com", "api.openai.com.example", "myapi.openai.com"];
  assert.deepEqual(
    hosts.map((host) => parseModel({ base_url: `https://${host}/v1` }).provider),
    ["openai", "openai", "openai-compatible", "openai-compatible"],
  );
});

Deno.test("an explicit openai-compatible is kept for OpenAI's base_url", () => {
  const model = parseModel({ provider: "openai-compatible", base_url: "https://api.openai.com/v1" });
  assert.equal(model.provider, "openai-compatible");
});

Deno.test("an agent's model defaults to the first in the file", () => {
  const models = { z: createModel("z"), a: createModel("a") };
  const { agents } = parseConfig({ models, agents: { other: { model: "a" } } });
  assert.deepEqual([agents.default.model, agents.other.model], ["z", "a"]);
});

Deno.test("price.cached defaults to price.input", () => {
  const { price } = parseModel({ provider: "openai", price: { input: 0.5, output: 2 } });
  assert.deepEqual(price, { input: 0.5, cached: 0.5, output: 2 });
});

Deno.test("variables are expanded at any depth of options", () => {
  using _ = setEnvironmentVariables({ MODEL_CONFIG_EFFORT: "low" });
  const options = { reasoning: { effort: "$MODEL_CONFIG_EFFORT" }, stop: ["\n", "$$"], seed: 1, user: null };
  assert.deepEqual(parseModel({ provider: "openai", options }).options, {
    reasoning: { effort: "low" },
    stop: ["\n", "$"],
    seed: 1,
    user: null,
  });
});

Deno.test("an invalid model config is refused with its key", () => {
  using _ = setEnvironmentVariables({ MODEL_CONFIG_TOKEN: "hunter2" });
  const model = createModel("a");
  const cases = [
    [{ model, models: { a: model } }, /:1: model cannot be used together with models/],
    [{ models: model }, /models\.name must be a mapping.*a single model goes under "model:"/],
    [{ models: { 4: model } }, /models\.4 must start with a letter/],
    [{ models: { a: { provider: "azure", name: "m" } } }, /models\.a\.base_url is required.*azure/],
    [
      { models: { a: model }, agents: { default: { model: "b" } } },
      /agents\.default\.model must be one of a$/,
    ],
    [{ agents: { default: { model: "b" } } }, /must be a key of models/],
    [{ model: { ...model, context_tokens: 8 } }, /model\.context_tokens must be a whole number/],
    [{ model: { ...model, context_tokens: 2048, max_output_tokens: 2048 } }, /less than context_tokens/],
    [{ model: { ...model, price: { input: 1 } } }, /model\.price\.output must be a number/],
    [{ model: { ...model, options: { user: "$MODEL_CONFIG_TOKEN" } } }, /options\.user is not kept secret/],
  ];
  for (const [config, message] of cases) assert.throws(() => parseConfig(config), message);
});

function reloadModels(next) {
  const current = parseConfig({ models: { a: createModel("old") } });
  return deferUnreachableModels(parseConfig(next), current, ["old.example:80"]);
}

Deno.test("a model that moves to a new host keeps all of its previous settings", () => {
  const { models, pending } = reloadModels({ models: { a: { ...createModel("new"), api_key: "new-key" } } });
  assert.deepEqual(models.map(({ baseUrl, apiKey }) => [baseUrl, apiKey]), [[
    "http://old.example",
    undefined,
  ]]);
  assert.deepEqual(pending, ["models.a (new host new.example:80)"]);
});

Deno.test("an agent whose model is replaced by one at a new host keeps the previous model", () => {
  const { models, agents } = reloadModels({ models: { b: createModel("new") } });
  assert.deepEqual([models.map(({ key }) => key), agents.default.model], [["a"], "a"]);
});
