/** The size limits of a model request. Sizes are UTF-8 bytes of JSON, because no tokenizer suits every model. */
import { KIB, MIB } from "../../lib/units.ts";
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import { getJsonBytes } from "../middleware/message_batches.ts";

/** English has about 4 bytes in a token, and JSON and Chinese about 3. */
export const BYTES_PER_TOKEN = 3;
/** The limit for any model, so that a request fits in a hook's frame and a run's memory is bounded. */
export const MAX_REQUEST_BYTES = 4 * MIB;
/** Messages get this much even if the instructions and tools leave less. */
export const MIN_MESSAGES_BYTES = 2 * KIB;

export const sumSizes = <Item>(items: readonly Item[], measure: (item: Item) => number) =>
  items.reduce((sum, item) => sum + measure(item), 0);

/** The size of the largest request that leaves `model` enough tokens for its reply. */
export function getModelCapacity(model: ModelConfig | undefined): number {
  if (!model?.contextTokens) return MAX_REQUEST_BYTES;
  const { contextTokens, maxOutputTokens = contextTokens / 8 } = model;
  const inputTokens = contextTokens - Math.min(maxOutputTokens, contextTokens / 2);
  return Math.min(Math.floor(inputTokens * BYTES_PER_TOKEN), MAX_REQUEST_BYTES);
}

/** The part of `capacity` that the instructions and tools leave for messages. */
export function getMessagesBudget(capacity: number, { instructions, tools }: Omit<ModelRequest, "messages">) {
  return Math.max(capacity - getJsonBytes([instructions, tools]), MIN_MESSAGES_BYTES);
}

/** The largest limit on each of `sizes` at which their sum is within `budget`; `Infinity` if none is needed. */
export function computeSizeLimit(sizes: number[], budget: number): number {
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(budget / (sizes.length - index));
    if (size > share) return share;
    budget -= size;
  }
  return Infinity;
}
