/** The Responses API, which OpenAI and Azure share. It is used statelessly: each request has the whole thread. */
import type { JsonObject } from "../../../lib/json/parse.ts";
import { splitOptions } from "../options.ts";
import type { Provider } from "../provider.ts";

const FINAL_EVENT_TYPES = new Set<unknown>(["response.completed", "response.incomplete", "response.failed"]);

async function* normalizeEvents(events: AsyncIterable<JsonObject>): AsyncGenerator<JsonObject> {
  for await (const event of events) {
    yield event;
    if (FINAL_EVENT_TYPES.has(event.type)) return;
  }
}

export function createResponsesProvider(
  namespace: "openai" | "azure",
  createLanguageModel: Provider["createLanguageModel"],
): Provider {
  return {
    createLanguageModel,
    configureCall(call, { options }) {
      const { common, specific } = splitOptions(options, ["metadata"]);
      const settings = {
        // The SDK infers this from the model's name, but the name of a deployment or an alias is arbitrary.
        ...(specific.reasoningEffort !== undefined && { forceReasoning: true }),
        // Summaries are never shown.
        reasoningSummary: null,
        ...specific,
        store: false,
        conversation: null,
        previousResponseId: null,
      };
      return { ...call, ...common, providerOptions: { [namespace]: settings } };
    },
    // Without its encrypted content, a reasoning item refers to a response that was not stored.
    selectBlocks: ({ blocks }) =>
      blocks.filter(({ providerOptions, isText }) =>
        providerOptions?.[namespace]?.[isText ? "phase" : "reasoningEncryptedContent"]
      ),
    normalizeEvents,
    findTextDelta: (event) =>
      event.type === "response.output_text.delta"
        ? { blockId: event.item_id, fields: event, key: "delta" }
        : undefined,
  };
}
