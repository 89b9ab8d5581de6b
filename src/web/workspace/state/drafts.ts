/** Unsent messages, by thread. They are in sessionStorage, so they survive a reload and an expired session. */
import { signal } from "@preact/signals";
import type { AgentSelection } from "../../../protocol/http/threads.ts";
import type { ThreadFile } from "../../../sdk/types/messages.ts";
import { readStorage, writeStorage } from "./web_storage.ts";

/** What goes with a thread's unsent text. */
export interface DraftOptions {
  /** The user's choice, until a run stores it in the thread. */
  selection?: Required<AgentSelection>;
  attachments?: ThreadFile[];
  /** A request that got no response and may have started a run. Sending it again reuses its idempotency key. */
  unconfirmed?: { requestJson: string; idempotencyKey: string };
}

/** `null` is the chat that has no thread yet. */
type ThreadKey = string | null;

function createStoredMap<Value>(storageKey: string) {
  const values = signal(
    new Map<ThreadKey, Value>(JSON.parse(readStorage("sessionStorage", storageKey) ?? "[]")),
  );
  return {
    get: (threadId: ThreadKey) => values.value.get(threadId),
    set(threadId: ThreadKey, value: Value | undefined) {
      const next = new Map(values.peek());
      if (value) next.set(threadId, value);
      else next.delete(threadId);
      values.value = next;
      writeStorage("sessionStorage", storageKey, JSON.stringify([...next]));
    },
    clear: () => writeStorage("sessionStorage", storageKey, ""),
  };
}

export type Drafts = ReturnType<typeof createDrafts>;

export function createDrafts(userId: string) {
  const texts = createStoredMap<string>(`drafts.${userId}`);
  const options = createStoredMap<DraftOptions>(`draft-options.${userId}`);

  function deleteDraft(threadId: ThreadKey) {
    for (const map of [texts, options]) map.set(threadId, undefined);
  }

  return {
    get: (threadId: ThreadKey) => texts.get(threadId) ?? "",
    set: texts.set,
    getOptions: (threadId: ThreadKey) => options.get(threadId) ?? {},
    updateOptions: (threadId: ThreadKey, changes: DraftOptions) =>
      options.set(threadId, { ...options.get(threadId), ...changes }),
    deleteDraft,
    /** Gives the draft of the new chat to the thread that was created for it. */
    moveToThread(threadId: string) {
      texts.set(threadId, texts.get(null));
      options.set(threadId, options.get(null));
      deleteDraft(null);
    },
    clear: () => [texts, options].forEach((map) => map.clear()),
  };
}
