/** Azure OpenAI. The model's name is that of a deployment. */
import { createAzure } from "@ai-sdk/azure";
import { createResponsesProvider } from "./responses.ts";

export const provider = createResponsesProvider(
  "azure",
  ({ name, baseUrl, apiKey = "" }, fetch) => createAzure({ baseURL: baseUrl, apiKey, fetch }).responses(name),
);
