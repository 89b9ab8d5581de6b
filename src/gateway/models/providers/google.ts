/** Google's Gemini API. */
import { createGoogle } from "@ai-sdk/google";
import { splitOptions } from "../options.ts";
import type { CallOptions, Provider } from "../provider.ts";

export const provider: Provider = {
  createLanguageModel: ({ name, baseUrl, apiKey = "" }, fetch) =>
    createGoogle({ baseURL: baseUrl, apiKey, fetch }).languageModel(name),
  configureCall(call, { options }) {
    const { common, specific: { reasoningEffort, ...google } } = splitOptions(options, ["labels"]);
    const reasoning = reasoningEffort as CallOptions["reasoning"];
    return { ...call, ...common, reasoning, providerOptions: { google } };
  },
  selectBlocks: ({ blocks }) => blocks.filter((block) => block.providerOptions?.google?.thoughtSignature),
};
