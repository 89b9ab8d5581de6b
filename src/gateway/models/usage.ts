/** The token usage of one reply. */
import type { LanguageModelV4Usage } from "@ai-sdk/provider";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";

export interface TokenUsage {
  /** The whole prompt, including `cachedTokens`. */
  inputTokens: number;
  /** Includes reasoning. */
  outputTokens: number;
  /** The part of `inputTokens` that was read from the provider's cache. */
  cachedTokens: number;
}

const isTokenCount = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;

/** Returns the fields of `usage` that are token counts, so that a malformed field does not fail the reply. */
export function pickTokenCounts(usage: unknown): JsonObject {
  return Object.fromEntries(Object.entries(isObject(usage) ? usage : {}).filter(([, n]) => isTokenCount(n)));
}

/** Returns `undefined` if the provider reported no tokens. */
export function toTokenUsage(usage: LanguageModelV4Usage): TokenUsage | undefined {
  const readCount = (value: unknown) => isTokenCount(value) ? value : 0;
  const inputTokens = readCount(usage.inputTokens.total);
  const outputTokens = readCount(usage.outputTokens.total);
  if (inputTokens + outputTokens === 0) return;
  const cachedTokens = Math.min(readCount(usage.inputTokens.cacheRead), inputTokens);
  return { inputTokens, outputTokens, cachedTokens };
}
