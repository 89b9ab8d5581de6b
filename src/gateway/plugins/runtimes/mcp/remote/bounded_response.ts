/** The client library buffers and parses whatever it is given, so it gets only messages that are within the limits. */
import { createParser } from "eventsource-parser";
import { type Clock, waitForDelay } from "../../../../../lib/async/clock.ts";
import { readLimitedText } from "../../../../../lib/async/read_limited.ts";
import { ProtocolError } from "../../../../../protocol/ipc/frames.ts";
import { MAX_MESSAGE_BYTES, MESSAGE_TOO_LARGE, parseServerMessage } from "../server_message.ts";

/** Reading pauses in proportion, so that a flood blocks the server and not the gateway. */
const EVENTS_PER_MS = 2;
const BYTES_PER_MS = 50_000;
/** Shorter pauses are accumulated. */
const MIN_PAUSE_MS = 10;

const encoder = new TextEncoder();

/** Passes on each complete event once it has been checked, and nothing else. */
function createEventFilter(clock: Clock, onViolation: (error: ProtocolError) => void) {
  const decoder = new TextDecoder();
  let output: string[] = [];
  let pauseMs = 0;
  const parser = createParser({
    maxBufferSize: MAX_MESSAGE_BYTES,
    onError({ type }) {
      if (type === "max-buffer-size-exceeded") throw new ProtocolError(MESSAGE_TOO_LARGE);
    },
    onRetry: (retryMs) => output.push(`retry: ${retryMs}\n`),
    onEvent({ id, event = "message", data }) {
      pauseMs += 1 / EVENTS_PER_MS;
      const isInvalid = event === "message" && data !== "" &&
        !(data.includes("{") && parseServerMessage(encoder.encode(data)));
      if (isInvalid) return;
      if (id !== undefined) output.push(`id: ${id}\n`);
      output.push(`event: ${event}\ndata: ${data.replaceAll("\n", "\ndata: ")}\n\n`);
    },
  });
  return new TransformStream<Uint8Array, Uint8Array>({
    async transform(chunk, controller) {
      try {
        parser.feed(decoder.decode(chunk, { stream: true }));
      } catch (error) {
        if (error instanceof ProtocolError) onViolation(error);
        throw error;
      }
      if (output.length > 0) controller.enqueue(encoder.encode(output.join("")));
      output = [];
      pauseMs += chunk.length / BYTES_PER_MS;
      if (pauseMs < MIN_PAUSE_MS) return;
      await waitForDelay(clock, pauseMs);
      pauseMs = 0;
    },
  });
}

async function readMessageText(response: Response): Promise<string> {
  const text = await readLimitedText(response, MAX_MESSAGE_BYTES).catch((error) => {
    throw error instanceof RangeError ? new ProtocolError(MESSAGE_TOO_LARGE) : error;
  });
  parseServerMessage(encoder.encode(text));
  return text;
}

/**
 * Rejects with a `ProtocolError` if a body that is not an event stream exceeds a limit. If an event does,
 * `onViolation` is called and the stream fails.
 */
export async function boundResponse(
  response: Response,
  clock: Clock,
  onViolation: (error: ProtocolError) => void,
): Promise<Response> {
  const isEventStream = /^text\/event-stream\s*(;|$)/i.test(response.headers.get("content-type") ?? "");
  if (!response.ok || !isEventStream || !response.body) {
    return new Response(await readMessageText(response) || null, response);
  }
  const stream = new Response(response.body.pipeThrough(createEventFilter(clock, onViolation)), response);
  // The library discards a stream that it did not expect by reading it whole.
  return Object.assign(stream, { text: () => stream.body!.cancel().then(() => "") });
}
