/** Links to one message of a conversation: `/workspace/chats/ID#message-ID`. */
import { useEffect } from "preact/hooks";
import type { AppState } from "../state/app.ts";
import { getChatPath } from "../state/router.ts";
import type { Conversation } from "./conversation.ts";

const ANCHOR_PREFIX = "message-";

export const getMessageAnchor = (messageId: string) => ANCHOR_PREFIX + messageId;

export function openChatAtMessage(router: AppState["router"], threadId: string, messageId?: string): void {
  router.navigate(getChatPath(threadId));
  if (messageId) location.replace(`#${getMessageAnchor(messageId)}`);
}

/** Scrolls to the message that the address names, and loads earlier pages until it is found. */
export function useMessageAnchor(conversation: Conversation): void {
  useEffect(() => {
    const listeners = new AbortController();
    async function revealMessage() {
      const anchor = location.hash.slice(1);
      if (!anchor.startsWith(ANCHOR_PREFIX)) return;
      const isLoaded = () => conversation.messages.peek().some(({ id }) => getMessageAnchor(id) === anchor);
      while (!isLoaded() && conversation.earlierCount.peek() > 0 && !listeners.signal.aborted) {
        await conversation.loadEarlier();
      }
      await new Promise(requestAnimationFrame);
      document.getElementById(anchor)?.scrollIntoView();
    }
    // If a page fails to load, the conversation stays at its end.
    const onHashChange = () => void revealMessage().catch(() => {});
    addEventListener("hashchange", onHashChange, { signal: listeners.signal });
    onHashChange();
    return () => listeners.abort();
  }, []);
}
