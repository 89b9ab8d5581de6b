import { useTask } from "../ui/tasks.ts";
import type { Conversation } from "./conversation.ts";

/** An action that needs an idle conversation. Its error is shown below the transcript. */
export function useConversationAction<Args extends unknown[]>(
  conversation: Conversation,
  action: (...args: Args) => Promise<unknown>,
) {
  const task = useTask((...args: Args) => {
    conversation.actionError.value = null;
    return action(...args).catch((error) => conversation.actionError.value = error);
  });
  const isBlocked = task.busy || conversation.phase.value !== "idle";
  return { isBlocked, run: (...args: Args) => isBlocked || task.run(...args) };
}
