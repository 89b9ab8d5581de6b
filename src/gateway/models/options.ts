/** Translates a model's `options` from the config's snake_case into the names of the AI SDK. */
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import type { CallOptions, ProviderOptions } from "./provider.ts";

/** The options that the SDK takes in the same form for every provider. */
const COMMON_OPTIONS = new Set([
  "temperature",
  "topP",
  "topK",
  "seed",
  "stopSequences",
  "presencePenalty",
  "frequencyPenalty",
]);

const toCamelCase = (key: string) => key.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase());

function convertKeys(value: unknown, verbatimKeys: string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => convertKeys(item, verbatimKeys));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      toCamelCase(key),
      verbatimKeys.includes(key) ? item : convertKeys(item, verbatimKeys),
    ]),
  );
}

/** The values of `verbatimKeys` are maps whose keys the user chooses. The SDK validates `specific`. */
export function splitOptions(options: JsonObject, verbatimKeys: string[] = []) {
  const entries = Object.entries(convertKeys(options, verbatimKeys) as JsonObject);
  const groups = Object.groupBy(entries, ([key]) => COMMON_OPTIONS.has(key) ? "common" : "specific");
  return {
    common: Object.fromEntries(groups.common ?? []) as Partial<CallOptions>,
    specific: Object.fromEntries(groups.specific ?? []) as ProviderOptions[string],
  };
}
