import assert from "node:assert/strict";
import { checkModel } from "../../src/gateway/model_check/check_model.ts";
import { startProvider } from "../support/providers/mod.ts";

for (const provider of ["openai", "anthropic", "google", "azure", "deepseek"]) {
  Deno.test(`${provider}: the check warns of a misspelled option, and sends one request`, async () => {
    using mock = startProvider(provider);
    mock.script({ calls: [{ name: "get_weather", args: { city: "Paris" } }] });
    const { name, base_url: baseUrl, api_key: apiKey } = mock.config;
    const options = { reasoning_effort: "low", temprature: 0 };
    const config = { provider, name, baseUrl, apiKey, options, timeoutSeconds: 60, configPath: "model" };
    const { error, warnings } = await checkModel(config);
    assert.deepEqual([error, warnings.map((warning) => warning.split(" ")[0]), mock.requests.length], [
      undefined,
      ["model.options.temprature"],
      1,
    ]);
  });
}
