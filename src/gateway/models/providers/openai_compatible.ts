/** Any server with OpenAI's Chat Completions API. */
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { Provider, ProviderOptions } from "../provider.ts";
import { extractParts, findTextDelta, normalizeEvents, SIGNATURE_NAMESPACE } from "./chat_completions.ts";

export const provider: Provider = {
  createLanguageModel: ({ name, baseUrl, apiKey }, fetch, dialect) =>
    createOpenAICompatible({
      name: SIGNATURE_NAMESPACE,
      baseURL: baseUrl,
      apiKey,
      fetch,
      includeUsage: !dialect.has("no_stream_options"),
    }).chatModel(name),
  configureCall({ maxOutputTokens, ...call }, { options }, dialect) {
    const usesNewName = dialect.has("max_completion_tokens");
    // The SDK copies these into the request's body, so a server's own parameters keep their names.
    const parameters = {
      [usesNewName ? "max_completion_tokens" : "max_tokens"]: maxOutputTokens,
      ...options,
    };
    return { ...call, providerOptions: { [SIGNATURE_NAMESPACE]: parameters } as ProviderOptions };
  },
  normalizeEvents,
  findTextDelta,
  extractParts,
};
