/** The interface of a file in `providers/`. The AI SDK's retries, validation and tool execution are not used. */
import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4StreamPart,
} from "@ai-sdk/provider";
import type { JsonObject } from "../../lib/json/parse.ts";
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { Dialect } from "./dialect.ts";
import type { Reasoning } from "./reasoning.ts";
import type { TextDelta } from "./text_deltas.ts";

export type CallOptions = LanguageModelV4CallOptions;
export type ProviderOptions = NonNullable<CallOptions["providerOptions"]>;

export type StreamPart =
  | LanguageModelV4StreamPart
  /** An OpenAI-compatible delta. Its reasoning fields must be sent back, even if they are empty. */
  | { type: "reasoning-fields"; fields: JsonObject }
  /** A signature that follows the first delta of its call. Without `id`, it is for the latest call. */
  | { type: "call-signature"; id: string | undefined; providerMetadata: ProviderOptions }
  /** Data that the SDK may buffer without emitting a part. It counts toward the reply's length limit. */
  | { type: "buffered"; length: number };

export interface Provider {
  /** Must not let the SDK read a key or an address from the environment. */
  createLanguageModel(config: ModelConfig, fetch: typeof globalThis.fetch, dialect: Dialect): LanguageModelV4;
  /** Adds the config's `options` and the provider's own settings to `call`. */
  configureCall(call: CallOptions, config: ModelConfig, dialect: Dialect): CallOptions;
  /** Returns the stored blocks that this provider accepts. The thread may contain those of any other. */
  selectBlocks?(reasoning: Reasoning): Reasoning["blocks"];
  /** Rewrites the server's events into ones that the SDK accepts. Returning ends the reply; throwing fails it. */
  normalizeEvents?(events: AsyncIterable<JsonObject>): AsyncGenerator<JsonObject>;
  /** Locates the text of a normalized event that has no other content, so that it can be merged with the next. */
  findTextDelta?(event: JsonObject): TextDelta | undefined;
  /** Extracts what the SDK's own parts omit from a normalized event. */
  extractParts?(event: JsonObject): StreamPart[];
}
