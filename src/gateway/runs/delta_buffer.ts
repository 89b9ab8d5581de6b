/** Holds streamed text until it is stored, so that a crash loses none that a client has read, and limits those writes. */
import type { Clock, Timer } from "../../lib/async/clock.ts";
import type { RunState } from "../../protocol/http/run_state.ts";
import type { RunEvent } from "../../protocol/http/threads.ts";
import type { Message } from "../../sdk/types/messages.ts";

/** The time between two writes. It grows with the text, all of which each write stores. */
const MIN_INTERVAL_MS = 100;
const MAX_INTERVAL_MS = 500;
const CHARACTERS_PER_MS = 200;

/** `flushDeltas` must call `takeDeltas`, and resolve when its write has ended. */
export function createDeltaBuffer(clock: Clock, flushDeltas: () => Promise<void>) {
  const deltas: RunEvent[] = [];
  let partial: RunState["partial"] = null;
  let isThrottled = false;
  let timer: Timer | undefined;

  async function flushAndThrottle(): Promise<void> {
    isThrottled = deltas.length > 0;
    if (!isThrottled) return;
    await flushDeltas();
    if (!partial) return void (isThrottled = false);
    const intervalMs = Math.min(MIN_INTERVAL_MS + partial.text.length / CHARACTERS_PER_MS, MAX_INTERVAL_MS);
    timer = clock.setTimeout(() => (timer = undefined, flushAndThrottle()), intervalMs);
  }

  function endMessage(): void {
    partial = null;
    if (timer) isThrottled = false;
    timer = void timer?.cancel();
  }

  return {
    addDelta(messageId: string, text: string): void {
      const prefix = partial?.message_id === messageId ? partial.text : "";
      partial = { message_id: messageId, text: prefix + text };
      deltas.push({ type: "delta", message_id: messageId, text });
      if (!isThrottled) flushAndThrottle();
    },
    /** The unsent deltas, and the text to store with `messages`: `null` if they contain its message. */
    takeDeltas(messages: Message[]) {
      if (partial && messages.findLast(({ id }) => id === partial!.message_id)) endMessage();
      return { deltas: deltas.splice(0), partial };
    },
    /** Forgets the current message, and stops the timer. */
    endMessage,
  };
}
