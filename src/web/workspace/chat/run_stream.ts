import { createParser } from "eventsource-parser";
import type { RunEvent } from "../../../protocol/http/threads.ts";

/** The gateway sends heartbeats, so a stream that is idle for this long has lost its connection. */
const IDLE_TIMEOUT_MS = 45_000;

/** Calls `onEvent` for each event. Resolves at the stream's end or idle timeout, and rejects on a read error. */
export async function readRunEvents(
  response: Response,
  signal: AbortSignal,
  onEvent: (event: RunEvent) => void,
): Promise<void> {
  const parser = createParser({ onEvent: ({ data }) => onEvent(JSON.parse(data)) });
  const reader = response.body!.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  while (true) {
    const timer = setTimeout(() => reader.cancel(), IDLE_TIMEOUT_MS);
    const { done, value } = await reader.read().finally(() => clearTimeout(timer));
    if (done) return;
    parser.feed(value);
  }
}
