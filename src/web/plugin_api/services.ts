/** The services passed to a module. After `signal` aborts, calls reject and pending results are discarded. */
import type { ActionContext, ActionServices, CallBackend } from "../../sdk/types/browser_api.ts";
import type { Message } from "../../sdk/types/messages.ts";
import { assertCondition } from "../../lib/errors.ts";
import { toActionError } from "../../protocol/failure_text.ts";
import { MAX_INPUT_BYTES } from "../../protocol/limits.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import { type Bridge, isThreadId, MAX_TOAST_LENGTH, UNFINISHED_ANSWER_STATUS } from "./protocol.ts";

export async function runUnlessAborted<Result>(
  signal: AbortSignal,
  run: () => Promise<Result>,
): Promise<Result> {
  signal.throwIfAborted();
  return await run().finally(() => signal.throwIfAborted());
}

export function createBackendCaller(bridge: Bridge, lifetime: AbortSignal): CallBackend {
  return (action, payload = {}, { signal } = {}) =>
    runUnlessAborted(signal ? AbortSignal.any([lifetime, signal]) : lifetime, () => {
      // Rejects only this call. The page would close an iframe that sent an oversized message.
      if (JSON.stringify(payload).length > MAX_INPUT_BYTES) {
        const [status, detail] = toActionError({ kind: "input_too_large" });
        throw Object.assign(new Error(detail), { status });
      }
      const callId = Math.random();
      const cancelCall = () => bridge.cancelBackendCall(callId).catch(console.warn);
      signal?.addEventListener("abort", cancelCall);
      return bridge.callBackend(action, payload, callId)
        .finally(() => signal?.removeEventListener("abort", cancelCall)) as Promise<never>;
    });
}

function formatSection(message: Message): string {
  if (message.type !== "ai") return `## User\n\n${message.content}`;
  return `## Assistant${message.incomplete ? " (incomplete)" : ""}\n\n${message.content}`;
}

export function createActionServices(
  bridge: Bridge,
  defaultContext: ActionContext,
  signal: AbortSignal,
  surfaceIds: string[],
): ActionServices {
  const getMessages = (context?: Partial<ActionContext>) => context?.messages ?? defaultContext.messages;
  return {
    callBackend: createBackendCaller(bridge, signal),
    openPluginPage(surfaceId, threadId) {
      signal.throwIfAborted();
      assertCondition(surfaceIds.includes(surfaceId), "Page not declared by this plugin");
      assertCondition(threadId === undefined || isThreadId(threadId), "Invalid conversation context");
      bridge.openPluginPage(surfaceId, threadId).catch(console.warn);
    },
    latestVisibleAnswer(context) {
      if (defaultContext.isRunning) {
        const error = new Error("The conversation has a run in progress.");
        return Promise.reject(Object.assign(error, { status: UNFINISHED_ANSWER_STATUS }));
      }
      const answer = getMessages(context).findLast((message) => message.type === "ai");
      if (!answer) return Promise.resolve(null);
      const { id, content: text, incomplete } = answer;
      return Promise.resolve({ id, text, ...incomplete && { incomplete } });
    },
    conversationText(context) {
      return Promise.resolve(getMessages(context).map(formatSection).join("\n\n"));
    },
    showMessage(text) {
      if (!signal.aborted) {
        bridge.showMessage(truncateCodePoints(String(text), MAX_TOAST_LENGTH)).catch(console.warn);
      }
    },
  };
}
