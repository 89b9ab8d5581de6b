/** DeepSeek. The SDK adds the `reasoning_content` that V4 requires on every assistant turn. */
import { createDeepSeek } from "@ai-sdk/deepseek";
import { splitOptions } from "../options.ts";
import type { Provider } from "../provider.ts";
import { extractParts, findTextDelta, normalizeEvents } from "./chat_completions.ts";

export const provider: Provider = {
  createLanguageModel: ({ name, baseUrl, apiKey = "" }, fetch) =>
    createDeepSeek({ baseURL: baseUrl, apiKey, fetch }).chat(name),
  configureCall(call, { options }) {
    const { common, specific } = splitOptions(options);
    return { ...call, ...common, providerOptions: { deepseek: specific } };
  },
  // Reasoning is stored as it is for `openai-compatible`, so a thread keeps it when `provider` changes.
  selectBlocks: ({ fields }) => fields.reasoning_content ? [{ text: fields.reasoning_content }] : [],
  normalizeEvents,
  findTextDelta,
  extractParts,
};
