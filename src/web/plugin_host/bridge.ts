import type { PluginListing } from "../../protocol/http/plugin_listing.ts";
import { createQueue } from "../../lib/async/queue.ts";
import { isWithinLength } from "../../lib/text/length.ts";
import { assertCondition } from "../../lib/errors.ts";
import { isSurfaceId, isThreadId, MAX_DRAFT_LENGTH } from "../plugin_api/protocol.ts";
import { openChatAtMessage } from "../workspace/chat/message_anchor.ts";
import { getSurfacePath } from "../workspace/state/router.ts";
import { parseSafeUrl } from "../markdown/safe_url.ts";
import { localizeListing } from "./localize_listing.ts";
import { sendPluginRequest } from "./requests.ts";
import type { RunnerOptions, Workspace } from "./types.ts";

/** A browser opens six connections to an HTTP/1.1 host. Slow actions must leave some for the chat. */
const MAX_RUNNING_CALLS = 4;
const MAX_WAITING_CALLS = 256;
const MAX_URL_LENGTH = 8192;
const MAX_MESSAGE_ID_LENGTH = 256;

/** The key of a page's draft. No thread's id has a slash. */
export const getDraftKey = (namespace: string, surfaceId: string) => `${namespace}/${surfaceId}`;

/** The page's services, bound to one plugin. No argument can make them act for another plugin. */
export function createBridgeFactory(
  listing: PluginListing,
  workspace: Workspace,
): RunnerOptions["bridge"] {
  const { router, threads, notices, drafts, preferences } = workspace;
  const getTitle = () => localizeListing(listing, preferences.appearance.peek()).title;
  const cancellableCalls = new Map<unknown, AbortController>();
  const enqueue = createQueue(
    MAX_RUNNING_CALLS,
    MAX_WAITING_CALLS,
    () => new TypeError(`Too many backend calls are waiting; the limit is ${MAX_WAITING_CALLS}.`),
  );
  return (signal, surfaceId) => {
    const initialPath = router.path.peek();
    return {
      async callBackend(action, payload, callId) {
        assertCondition(
          typeof action === "string" && listing.backend_actions.includes(action),
          `${listing.namespace} declares no such action.`,
        );
        // Only the module aborts a call that has started, so that navigating away cannot cancel a save.
        const cancellation = new AbortController();
        cancellableCalls.set(callId, cancellation);
        return await enqueue(async () => {
          signal.throwIfAborted();
          const path = `/api/plugins/${listing.namespace}/actions/${action}`;
          return (await sendPluginRequest(listing, workspace, path, payload ?? null, cancellation.signal))
            .json();
        }).finally(() => cancellableCalls.delete(callId));
      },

      cancelBackendCall: (callId) => Promise.resolve(cancellableCalls.get(callId)?.abort()),

      saveDraft(text) {
        assertCondition(
          surfaceId && typeof text === "string" && text.length <= MAX_DRAFT_LENGTH,
          `A page's draft must be a string of at most ${MAX_DRAFT_LENGTH} characters.`,
        );
        return Promise.resolve(drafts.set(getDraftKey(listing.namespace, surfaceId), text));
      },

      openPluginPage(pageId, threadId) {
        assertCondition(
          isSurfaceId(pageId) && (!threadId || isThreadId(threadId)),
          "openPluginPage() takes the id of a surface, and optionally that of a conversation.",
        );
        if (!signal.aborted && router.path.peek() === initialPath) {
          router.navigate(getSurfacePath(listing.namespace, pageId, threadId as string | undefined));
        }
        return Promise.resolve();
      },

      async openConversation(threadId, messageId) {
        assertCondition(
          isThreadId(threadId),
          "threadId must be a conversation's id: 1 to 128 letters, digits, hyphens or underscores.",
        );
        await enqueue(() => threads.getThread(threadId));
        signal.throwIfAborted();
        const isMessageId = typeof messageId === "string" && isWithinLength(messageId, MAX_MESSAGE_ID_LENGTH);
        openChatAtMessage(router, threadId, isMessageId ? messageId : undefined);
      },

      openLink(link) {
        const url = typeof link === "string" && isWithinLength(link, MAX_URL_LENGTH) && parseSafeUrl(link);
        assertCondition(url, "Only http, https and mailto links can be opened.");
        // Keeps the displayed link, so that a plugin cannot replace it just before the user confirms.
        notices.link.value ??= { url, from: getTitle() };
        return Promise.resolve();
      },

      showMessage(text) {
        assertCondition(typeof text === "string", `showMessage() takes a string, not ${typeof text}.`);
        return Promise.resolve(notices.show({ text, from: getTitle() }));
      },
    };
  };
}
