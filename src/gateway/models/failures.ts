/** Maps a provider's error to a user-facing message and a retry decision. */
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { ModelFailureKind } from "../../protocol/http/threads.ts";
import { isObject } from "../../lib/json/parse.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import { maskApiKey } from "./key_masking.ts";

/** The message is safe to show. */
export class ModelFailure extends Error {
  override name = "ModelFailure";
  /** The provider's own message, without the key. It may quote the conversation. */
  providerMessage?: string;
  /** Set if the error is retryable: the delay that the provider requested, or 0. */
  retryAfterMs?: number;
  /** For `tool_rejected`: the tool's name, if the provider identified it. */
  toolName?: string;
  /** For `tool_rejected`: the failure to report if no tool turns out to be the cause. */
  fallback?: ModelFailure;

  constructor(readonly kind: ModelFailureKind, message: string) {
    super(message);
  }
}

/** How far a request got: the SDK is building it, it was passed to `fetch`, or a successful response has begun. */
export type RequestStage = "building" | "sent" | "streaming";

/** The fields of an HTTP error response, and of an error event inside a stream. */
interface ProviderError {
  message?: unknown;
  statusCode?: number;
  code?: unknown;
  responseBody?: string;
  responseHeaders?: Record<string, string>;
}

const MAX_SEARCHED_LENGTH = 4000;
const MAX_PROVIDER_MESSAGE_LENGTH = 600;
const RETRYABLE_KINDS: ModelFailureKind[] = ["rate_limited", "server_error", "unreachable", "invalid_stream"];

const CONTEXT_OVERFLOW_PATTERNS = [
  /context (length|window|size|limit)|context_(length|window)_exceeded|exceed_context_size/i,
  /(prompt|input) (is )?too long|too many (input )?tokens|(input|prompt) token count|reduce the length of the messages/i,
  /max(imum)? (prompt|model|allowed input) length|prompt exceeds max length|range of input length/i,
  /exceeded model token limit|token limit exceeded|more than max tokens allowed/i,
  /'(messages|input)': array too long/,
];
/** OpenAI's 429 for one request that exceeds the account's tokens per minute. Waiting does not help. */
const OVERSIZED_REQUEST_PATTERN = /tokens must be reduced/i;
const UNKNOWN_MODEL_PATTERN = /model_not_found|(unknown|invalid) model|model.{0,80}(not found|not exist)/i;
const NO_CREDIT_PATTERN = /insufficient_quota|credit balance|insufficient balance/i;
const INVALID_KEY_PATTERN = /api.?key.{0,20}(invalid|not valid|expired)|(invalid|incorrect).{0,3}api.?key/i;
/** Ollama gives the path of a struct field, llama.cpp and vLLM mention a grammar, and Gemini may give no reason. */
const SCHEMA_ERROR_PATTERN = /schema|grammar|tools\.function\.|request contains an invalid argument/i;
const TOOL_INDEX_PATTERNS = [/function_?declarations\[(\d+)/i, /\btools[.[](\d+)/];

/** A provider may send any JSON value, and `String` throws on an object with its own `toString` key. */
function formatErrorField(value: unknown): string {
  return typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "");
}

function parseRetryAfterMs(headers: Record<string, string> = {}): number {
  const value = headers["retry-after"] ?? "";
  const delay = Number(headers["retry-after-ms"]) || Number(value) * 1000 || Date.parse(value) - Date.now();
  return delay > 0 ? delay : 0;
}

function listCauses(error: unknown): string[] {
  return error instanceof Error ? [error.message, ...listCauses(error.cause)] : [];
}

/** Providers identify the rejected tool by index or by name, or not at all. */
function toToolFailure(status: number, text: string, toolNames: string[]): ModelFailure | undefined {
  // llama.cpp answers 500 to a schema that it cannot convert into a grammar.
  if (![400, 422, 500].includes(status) || toolNames.length === 0) return;
  const index = TOOL_INDEX_PATTERNS.map((pattern) => text.match(pattern)?.[1]).find(Boolean);
  const quoted = new Set(text.match(/(?<=['"`]|\b(?:function|tool):? )[\w-]+/gi));
  const quotedNames = toolNames.filter((name) => quoted.has(name));
  // An error that quotes several tools, such as one that repeats the request, identifies none.
  const toolName = index ? toolNames[Number(index)] : quotedNames.length === 1 ? quotedNames[0] : undefined;
  if (!index && !SCHEMA_ERROR_PATTERN.test(text) && !(toolName && /\bparameters\b/i.test(text))) return;
  const subject = toolName ? `the tool "${toolName}"` : "a tool";
  const failure = new ModelFailure(
    "tool_rejected",
    `The model's provider rejected the schema of ${subject}.`,
  );
  return Object.assign(failure, { toolName });
}

function classifyProviderError(
  status: number,
  text: string,
  { name, configPath }: ModelConfig,
): [ModelFailureKind, string] | undefined {
  if (status === 401 || INVALID_KEY_PATTERN.test(text)) {
    return [
      "authentication",
      `The model's provider refused the API key (HTTP ${status}). Check ${configPath}.api_key in config.yaml.`,
    ];
  }
  if (status === 402 || NO_CREDIT_PATTERN.test(text)) {
    return [
      "no_credit",
      `The account behind ${configPath}.api_key is out of credit. Check its plan with the provider.`,
    ];
  }
  if (status === 403) return ["forbidden", "The model's provider denied access (HTTP 403)."];
  if (status === 429 && !OVERSIZED_REQUEST_PATTERN.test(text)) {
    return ["rate_limited", "The model's provider is limiting requests (HTTP 429). Try again later."];
  }
  if (status === 413 || status === 429 || CONTEXT_OVERFLOW_PATTERNS.some((pattern) => pattern.test(text))) {
    return [
      "context_overflow",
      "The request is too long for the model's context window. Shorten the agent's instructions and tools, " +
      `lower ${configPath}.max_output_tokens, or choose another model.`,
    ];
  }
  if (status === 404 || UNKNOWN_MODEL_PATTERN.test(text)) {
    return [
      "unknown_model",
      `The provider has no model "${name}" at that address. ` +
      `Check ${configPath}.name and ${configPath}.base_url in config.yaml.`,
    ];
  }
  if (status === 408 || status >= 500) {
    return ["server_error", `The model's provider failed (HTTP ${status}). Try again later.`];
  }
  if (status >= 400) return ["request_refused", `The model's provider refused the request (HTTP ${status}).`];
}

function classifyLocalError(
  thrown: unknown,
  stage: RequestStage,
  { baseUrl, configPath }: ModelConfig,
): [ModelFailureKind, string] {
  const { host } = new URL(baseUrl);
  if (stage === "streaming") {
    return [
      "invalid_stream",
      `The reply from ${host} broke off or was not a model's stream. Try again; if it persists, ` +
      `check ${configPath}.provider and ${configPath}.base_url in config.yaml.`,
    ];
  }
  const causes = listCauses(thrown).join(": ");
  if (stage === "building") {
    const reason = truncateCodePoints(causes.replace(/\s+/g, " "), MAX_PROVIDER_MESSAGE_LENGTH);
    return [
      "invalid_options",
      `The request could not be built. Check ${configPath}.options in config.yaml: ${reason}`,
    ];
  }
  const certificateError = causes.match(/invalid peer certificate: ([^:\n]+)/)?.[1];
  if (certificateError) {
    return [
      "untrusted_certificate",
      `The TLS certificate of ${host} is not trusted (${certificateError}). ` +
      "If a private CA issued it, set DENO_CERT to the CA's PEM file and restart Bulkhead.",
    ];
  }
  return [
    "unreachable",
    `Could not reach the model at ${host}. Check that it is running, and ${configPath}.base_url in config.yaml.`,
  ];
}

/** `toolNames` are those of the failed request, in the order sent. */
export function toModelError(thrown: unknown, stage: RequestStage, config: ModelConfig, toolNames: string[]) {
  if (thrown instanceof ModelFailure) return thrown;
  const error: ProviderError = isObject(thrown) ? thrown : {};
  const status = error.statusCode ?? 0;
  // A parse error quotes the stream, which contains the model's text.
  const isProviderError = status >= 400 || !(thrown instanceof Error);
  const providerMessage = isProviderError ? formatErrorField(error.message) : "";
  const text = isProviderError
    ? `${providerMessage} ${formatErrorField(error.code)} ${error.responseBody ?? ""}`.slice(
      0,
      MAX_SEARCHED_LENGTH,
    )
    : "";

  const failure = new ModelFailure(
    ...classifyProviderError(status, text, config) ??
      classifyLocalError(thrown, status > 0 ? "streaming" : stage, config),
  );
  if (RETRYABLE_KINDS.includes(failure.kind)) failure.retryAfterMs = parseRetryAfterMs(error.responseHeaders);
  if (providerMessage) {
    failure.providerMessage = truncateCodePoints(
      maskApiKey(providerMessage, config.apiKey),
      MAX_PROVIDER_MESSAGE_LENGTH,
    );
  }
  // A schema error takes precedence, because it quotes property names, which may match any other pattern.
  const toolFailure = toToolFailure(status, text, toolNames);
  return toolFailure
    ? Object.assign(toolFailure, { providerMessage: failure.providerMessage, fallback: failure })
    : failure;
}
