/** The differences among OpenAI-compatible servers that only a refused request reveals. */
import type { ModelFailure } from "./failures.ts";

const REFUSAL_PATTERNS = {
  /** OpenAI's current models accept function tools only through the Responses API. */
  responses_api: /v1\/responses|Responses API/i,
  /** OpenAI's reasoning models reject `max_tokens`, and many other servers accept only that name. */
  max_completion_tokens: /use .max_completion_tokens/i,
  /** DeepSeek and Kimi require the field on assistant turns that they did not write. */
  reasoning_content_required:
    /reasoning_content.{0,80}(passed back|missing|required)|missing.{0,20}reasoning_content/i,
  /** Gemini requires a signature on calls that it did not make. */
  call_signature_required: /missing a thought_signature/i,
  /** Mistral accepts only nine letters and digits, and OpenAI at most 40 characters. */
  short_call_ids: /tool call id was|tool_call(s\[\d+\]\.|_)id.{0,20}too long/i,
  /** Older servers reject the request for token usage. */
  no_stream_options: /stream_options|include_usage/i,
};

export type DialectRule = keyof typeof REFUSAL_PATTERNS;
export type Dialect = ReadonlySet<DialectRule>;

/** Returns the rule that `failure` asks for, unless the request already followed it. */
export function findMissingRule({ kind, providerMessage = "" }: ModelFailure, dialect: Dialect) {
  if (kind !== "request_refused" && kind !== "unknown_model") return;
  return (Object.keys(REFUSAL_PATTERNS) as DialectRule[])
    .find((rule) => !dialect.has(rule) && REFUSAL_PATTERNS[rule].test(providerMessage));
}
