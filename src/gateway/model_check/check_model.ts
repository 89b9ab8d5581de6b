/** Sends one request through the client that runs use, and diagnoses the reply. */
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import { ModelFailure } from "../models/failures.ts";
import { createModelClient } from "../models/model_client.ts";
import type { Reply } from "../models/reply.ts";
import { findIgnoredOptions } from "./ignored_options.ts";

const OLLAMA_PORT = "11434";
const TOOL_NAME = "get_weather";
const REQUEST: ModelRequest = {
  instructions: "Use the tools to answer.",
  messages: [{ id: "check", type: "human", content: `Call ${TOOL_NAME} for the city Paris.` }],
  tools: [{
    name: TOOL_NAME,
    description: "Get the current weather in a city.",
    inputSchema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  }],
};

function getReplyError({ calls: [call], truncation }: Reply): string | undefined {
  if (truncation) return truncation.detail;
  if (!call) {
    return "The model answered without calling the tool. Choose a model that supports tool calls, " +
      "and check that its server has them enabled.";
  }
  if (call.name !== TOOL_NAME) {
    return `The model called a tool other than ${TOOL_NAME}, the only one offered.`;
  }
  if (typeof call.args.city !== "string") {
    return `The model called ${TOOL_NAME} without its string argument "city".`;
  }
}

function listConfigWarnings({ provider, baseUrl, contextTokens, configPath }: ModelConfig): string[] {
  if (provider !== "openai-compatible" || contextTokens !== undefined) return [];
  const { port, hostname } = new URL(baseUrl);
  const subject = port === OLLAMA_PORT || hostname.includes("ollama")
    ? "Ollama"
    : "If this server is Ollama, it";
  return [
    `${configPath}.context_tokens is not set. ${subject} silently truncates a prompt that exceeds its context ` +
    "length, so set context_tokens to that length.",
  ];
}

/** `error` is absent if the model called the tool correctly. */
export async function checkModel(model: ModelConfig): Promise<{ error?: string; warnings: string[] }> {
  const warnings = listConfigWarnings(model);
  for (const key of await findIgnoredOptions(model, REQUEST)) {
    warnings.push(
      `${model.configPath}.options.${key} does not change the request. ` +
        "It is misspelled, unsupported by this model, or the default.",
    );
  }
  let rejection: string | undefined;
  try {
    const reply = await createModelClient({ ...model, maxRetries: 0 })({
      request: REQUEST,
      signal: new AbortController().signal,
      getReasoning: () => undefined,
      onToolRejected: (_tool, reason = "no reason") =>
        rejection = `The provider rejected the tool: ${reason}`,
    });
    if (!reply.usage) warnings.push("The server reports no token usage, so no tokens or cost are recorded.");
    return { error: rejection ?? getReplyError(reply), warnings };
  } catch (error) {
    if (!(error instanceof ModelFailure)) throw error;
    const { message, providerMessage } = error;
    return {
      error: providerMessage ? `${message} The provider said: ${providerMessage}` : message,
      warnings,
    };
  }
}
