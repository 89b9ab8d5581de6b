import { assertCondition } from "../../../../lib/errors.ts";
import { isObject, type JsonObject, parseJson, TOO_DEEP_MESSAGE } from "../../../../lib/json/parse.ts";

/** For all registrations of one process. A frame can contain ten times as many, which take a second to validate. */
const MAX_VALUES = 250_000;
const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = new TextEncoder().encode('"\\,[{');

/** Estimates the number of values in `json`. A string counts once, whatever its length. */
export function countValues(json: Uint8Array): number {
  let count = 0;
  let inString = false;
  for (let index = 0; index < json.length; index++) {
    const byte = json[index];
    if (byte === QUOTE) inString = !inString;
    else if (byte === BACKSLASH) index++;
    else if (!inString && (byte === COMMA || byte === BRACKET || byte === BRACE)) count++;
  }
  return count;
}

/** Parses a tool's `ContentResult`. One that exceeds a limit becomes an error result, since a correct plugin can send it. */
export function parseContentResult(body: Uint8Array): JsonObject {
  const createError = (text: string) => ({ content: [{ type: "text", text }], isError: true });
  if (body.length > MAX_VALUES && countValues(body) > MAX_VALUES) {
    return createError(`Plugin result exceeds ${MAX_VALUES} JSON values.`);
  }
  try {
    const result = parseJson(body);
    assertCondition(isObject(result), "A ContentResult must be an object");
    return result;
  } catch (error) {
    if (error instanceof RangeError) return createError(TOO_DEEP_MESSAGE);
    throw error;
  }
}

/** Returns a parser of one sandbox's registrations, which throws before they exceed `MAX_VALUES`. */
export function createRegistrationParser(): (body: Uint8Array) => unknown {
  let values = 0;
  return (body) => {
    values += countValues(body);
    assertCondition(
      values <= MAX_VALUES,
      `A plugin's registrations may hold at most ${MAX_VALUES} JSON values`,
    );
    return parseJson(body);
  };
}
