/** The Responses API without stored responses. */
import { findFunctionRefusal } from "./schemas.ts";

function createApi(model, keyHeader) {
  const encryptedContent = `THOUGHT:${model}`;

  function findItemRefusal(item, index, input) {
    if (item.type === "item_reference" || (item.type === "reasoning" && !item.encrypted_content)) {
      return `Item with id '${item.id}' not found. Items are not persisted when \`store\` is set to false.`;
    }
    if (item.type === "reasoning" && item.encrypted_content !== encryptedContent) {
      return "The encrypted content could not be verified.";
    }
    if (
      item.type === "reasoning" && (input[index + 1]?.role ?? input[index + 1]?.type ?? "user") === "user"
    ) {
      return "Item of type 'reasoning' was provided without its required following item.";
    }
    const hasOutput = input.some(({ type, call_id }) =>
      type === "function_call_output" && call_id === item.call_id
    );
    if (item.type === "function_call" && !hasOutput) {
      return `No tool output found for function call ${item.call_id}.`;
    }
  }

  function* createEvents({ deltas, calls }, { include = [] }) {
    let output_index = -1;
    function* createItemEvents(item, events, completed) {
      output_index++;
      yield { type: "response.output_item.added", output_index, item };
      for (const event of events) yield { ...event, item_id: item.id, output_index };
      yield {
        type: "response.output_item.done",
        output_index,
        item: { ...item, status: "completed", ...completed },
      };
    }
    yield { type: "response.created", response: { id: "resp_1", created_at: 1, model } };
    yield { type: "keepalive" };
    yield* createItemEvents({ type: "reasoning", id: `rs_${crypto.randomUUID()}` }, [], {
      encrypted_content: include.includes("reasoning.encrypted_content") ? encryptedContent : null,
    });
    if (deltas.length > 0) {
      yield* createItemEvents(
        { type: "message", id: "msg_1", phase: calls.length > 0 ? "commentary" : "final_answer" },
        deltas.map((delta) => ({ type: "response.output_text.delta", delta })),
      );
    }
    for (const { id, name, args } of calls) {
      const delta = JSON.stringify(args);
      yield* createItemEvents(
        { type: "function_call", id: `fc_${id}`, call_id: id, name, arguments: "" },
        [{ type: "response.function_call_arguments.delta", delta }],
        { arguments: delta },
      );
    }
    const usage = { input_tokens: 100, input_tokens_details: { cached_tokens: 60 }, output_tokens: 20 };
    yield { type: "response.completed", response: { usage } };
  }

  return {
    model,
    keyHeader,
    path: "/responses",
    createErrorBody: (_status, message) => ({
      error: { message, type: "invalid_request_error", code: null },
    }),
    findRefusal: ({ store, tools = [], input }) =>
      store === false
        ? findFunctionRefusal(tools) ?? input.map(findItemRefusal).find(Boolean)
        : "This organization has zero data retention; set store to false.",
    createEvents,
  };
}

export const OPENAI = createApi("gpt-5.6", "authorization");
export const AZURE = createApi("gpt-5.5", "api-key");
