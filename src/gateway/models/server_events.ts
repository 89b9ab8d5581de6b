/** Parses the server-sent events of a provider's response. */
import { createParser } from "eventsource-parser";
import { type JsonObject, parseJson } from "../../lib/json/parse.ts";
import { KIB } from "../../lib/units.ts";
import { readBody } from "./event_fields.ts";

/** In UTF-16 units. The longest reply fits in one event, even if all of it is escaped. */
const MAX_EVENT_LENGTH = 16_000_000;
const READ_BUFFER_BYTES = 16 * KIB;
/** How long a response may stay open after its last event. */
const DRAIN_TIMEOUT_MS = 1000;
const KEEP_ALIVE_TYPES = new Set<unknown>(["ping", "keepalive"]);

/** `onKeepAlive` is called for each keep-alive event and each comment line. */
export async function* parseServerEvents(
  body: NonNullable<Response["body"]>,
  onKeepAlive: () => void,
): AsyncGenerator<JsonObject> {
  const payloads: string[] = [];
  const parser = createParser({
    maxBufferSize: MAX_EVENT_LENGTH,
    onEvent: ({ data }) => payloads.push(data),
    onComment: onKeepAlive,
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw error;
    },
  });
  const decoder = new TextDecoder();
  // A default reader allocates 64 KiB for each read, which is usually one small event.
  const reader = body.getReader({ mode: "byob" });
  try {
    for (let buffer = new ArrayBuffer(READ_BUFFER_BYTES);;) {
      const { done, value: bytes } = await reader.read(new Uint8Array(buffer));
      if (done) return;
      buffer = bytes.buffer;
      parser.feed(decoder.decode(bytes, { stream: true }));
      for (const data of payloads.splice(0)) {
        if (data === "[DONE]") return;
        if (data.trim() === "") continue;
        const event = readBody(parseJson(data));
        if (KEEP_ALIVE_TYPES.has(event.type)) onKeepAlive();
        else yield event;
      }
    }
  } finally {
    reader.releaseLock();
    // A connection is reused only if its response was read to the end.
    body.pipeTo(new WritableStream(), { signal: AbortSignal.timeout(DRAIN_TIMEOUT_MS) }).catch(() => {});
  }
}
