/** The limits of one message from an MCP server, which apply before it is buffered whole or parsed. */
import { isObject, type JsonObject, parseJson, TOO_DEEP_MESSAGE } from "../../../../lib/json/parse.ts";
import { MIB } from "../../../../lib/units.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import { countValues } from "../deno/registration_parser.ts";

/** Fits the largest binary result in Base64 twice, since servers repeat it in `structuredContent`. */
export const MAX_MESSAGE_BYTES = 16 * MIB;
/** Parsing blocks the gateway, and its time and memory depend on the number of values. */
const MAX_MESSAGE_VALUES = 250_000;

export const MESSAGE_TOO_LARGE = `a message exceeds ${MAX_MESSAGE_BYTES / MIB} MiB`;

const decoder = new TextDecoder();

/** Returns `undefined` if `bytes` are not a JSON-RPC message. Throws a `ProtocolError` if they exceed a limit. */
export function parseServerMessage(bytes: Uint8Array): JsonObject | undefined {
  if (bytes.length > MAX_MESSAGE_VALUES && countValues(bytes) > MAX_MESSAGE_VALUES) {
    throw new ProtocolError(`a message has more than ${MAX_MESSAGE_VALUES} JSON values`);
  }
  try {
    const message = parseJson(decoder.decode(bytes));
    return isObject(message) && message.jsonrpc === "2.0" ? message : undefined;
  } catch (error) {
    if (error instanceof RangeError) throw new ProtocolError(TOO_DEEP_MESSAGE.slice(0, -1));
    return undefined;
  }
}
