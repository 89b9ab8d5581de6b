/**
 * Masks API keys and e-mail addresses in what users write, what the model answers and what tools return,
 * before the text is stored, streamed or sent to the model.
 */
import type { AgentState, Host } from "bulkhead";

// Bounded quantifiers keep matching linear in the text length.
const SECRETS = /\b(?:sk-|ghp_)[\w-]{16,}|[\w.+-]{1,64}@[a-z\d-]{1,63}(?:\.[a-z\d-]{1,63}){1,8}/gi;

const maskText = (text: string) => text.replace(SECRETS, "[redacted]");

/** In JSON text, such as a plugin's tool returns, a match must not include the letter of an escape such as `\n`. */
const maskJson = (text: string) => text.split(/(\\u[\da-fA-F]{4}|\\[bfnrt])/).map(maskText).join("");

/** Masks every string and key of a value, at any depth. */
const maskValue = <Value>(value: Value): Value => JSON.parse(maskJson(JSON.stringify(value)));

function maskUserMessages({ messages }: AgentState) {
  return {
    messages: messages.map((each) =>
      each.type === "human" ? { ...each, content: maskText(each.content) } : each
    ),
  };
}

export const configSchema = {
  type: "object",
  properties: {},
  additionalProperties: false,
};

export function install(host: Host) {
  host.registerMiddleware({
    name: "redactor",
    beforeAgent: maskUserMessages,
    async wrapModelCall(request, next) {
      const { content, tool_calls } = await next(request);
      return {
        content: maskText(content),
        tool_calls: tool_calls?.map((call) => ({ ...call, args: maskValue(call.args) })),
      };
    },
    async wrapToolCall(call, next) {
      // Other copies of the text, in `parts` and `structuredContent`, are left out.
      const { content, isError, connection } = await next(call);
      return { content: maskJson(content), isError, connection };
    },
  });
}
