import { InvalidInput } from "bulkhead";

/** In code points. */
export const MAX_LENGTH = { id: 64, thread_id: 128, message_id: 256, label: 120, text: 12_000, query: 200 };

export type Field = keyof typeof MAX_LENGTH;

/** The host guarantees only a JSON object. Checks that it has exactly `fields`, within `MAX_LENGTH`. */
export function parsePayload<Name extends Field>(payload: Record<string, unknown>, fields: Name[]) {
  if (Object.keys(payload).length !== fields.length) throw new InvalidInput(`expected ${fields.join(", ")}`);
  for (const field of fields) {
    const value = payload[field];
    if (typeof value !== "string" || [...value].length > MAX_LENGTH[field]) {
      throw new InvalidInput(`${field} must be a string of at most ${MAX_LENGTH[field]} characters`);
    }
    if (field !== "query" && value.trim() === "") throw new InvalidInput(`${field} must not be blank`);
  }
  return payload as Record<Name, string>;
}

/** Returns the size of `value` in a result, which the host limits to 64 KiB. */
export function getJsonByteLength(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}
