/** Finds the `options` that a provider's package ignores. The packages do not export the keys that they accept. */
import type { JsonObject } from "../../lib/json/parse.ts";
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import type { Dialect } from "../models/dialect.ts";
import { PROVIDER_LOADERS } from "../models/model_request.ts";
import { createCallOptions } from "../models/prompt.ts";

/** Returns the request's headers and body as text, or `undefined` if it cannot be built. Nothing is sent. */
async function serializeRequest(config: ModelConfig, request: ModelRequest): Promise<string | undefined> {
  const { provider } = await PROVIDER_LOADERS[config.provider]();
  const dialect: Dialect = new Set();
  let serialized: string | undefined;
  const model = provider.createLanguageModel(config, (_url, init) => {
    serialized = JSON.stringify([init?.headers, init?.body]);
    return Promise.reject(new Error("The request is only serialized."));
  }, dialect);
  const input = { request, dialect, maxOutputTokens: config.maxOutputTokens, getReasoning: () => undefined };
  await Promise.allSettled([model.doStream(createCallOptions(input, provider, config))]);
  return serialized;
}

/** The top-level keys of `config.options` without which `request` is sent unchanged. */
export async function findIgnoredOptions(config: ModelConfig, request: ModelRequest): Promise<string[]> {
  const serializeWith = (options: JsonObject) => serializeRequest({ ...config, options }, request);
  const complete = await serializeWith(config.options);
  if (complete === undefined) return [];
  const ignoredKeys: string[] = [];
  for (const key of Object.keys(config.options)) {
    const { [key]: _omitted, ...others } = config.options;
    if (await serializeWith(others) === complete) ignoredKeys.push(key);
  }
  return ignoredKeys;
}
