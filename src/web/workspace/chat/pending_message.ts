/** Decides whether a message that the gateway has accepted is in the transcript yet. A hook may withhold or reject it. */
import type { RunEvent } from "../../../protocol/http/threads.ts";
import type { Message, ThreadFile } from "../../../sdk/types/messages.ts";
import { findLastUserMessage } from "./transcript.ts";

export interface PendingMessage {
  text: string;
  attachments: ThreadFile[];
  /** The user's message before it. */
  afterId: string | undefined;
  /** Its request was sent before and got no response, so the message may already be the transcript's last. */
  isRepeated: boolean;
  /** The stream's first event has arrived. */
  hasStarted: boolean;
}

/** Returns `null` once the message is stored. `messages` include `event`. */
export function updatePendingMessage(pending: PendingMessage, event: RunEvent, messages: Message[]) {
  const last = findLastUserMessage(messages);
  if (pending.isRepeated && last?.content === pending.text) return null;
  // The transcript before the run: it has another tab's turns, or lacks those that an edit replaces.
  if (!pending.hasStarted && event.type === "messages") {
    return { ...pending, hasStarted: true, afterId: last?.id };
  }
  if (last?.id !== pending.afterId) return null;
  return pending.hasStarted ? pending : { ...pending, hasStarted: true };
}
