/** OpenAI. Its current models accept function tools only through the Responses API. */
import { createOpenAI } from "@ai-sdk/openai";
import { createResponsesProvider } from "./responses.ts";

export const provider = createResponsesProvider(
  "openai",
  ({ name, baseUrl, apiKey = "" }, fetch) =>
    createOpenAI({ baseURL: baseUrl, apiKey, fetch }).responses(name),
);
