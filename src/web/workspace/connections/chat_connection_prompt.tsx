import type { Conversation } from "../chat/conversation.ts";
import { RetryButton } from "../chat/run_status.tsx";
import { ConnectionPrompt } from "./connection_prompt.tsx";

/** Offers Connect and then Retry, for each connection that a tool call of the last turn lacked. */
export function ChatConnectionPrompt({ conversation }: { conversation: Conversation }) {
  if (conversation.isRunning.value) return null;
  const messages = conversation.messages.value;
  const turnStart = messages.findLastIndex((message) => message.type === "human" && !message.summary);
  const names = messages.slice(turnStart + 1)
    .flatMap((message) => message.type === "tool" && message.connection || []);
  const retryButton = <RetryButton conversation={conversation} hasText />;
  return (
    <>
      {[...new Set(names)].map((name) => (
        <ConnectionPrompt key={name} name={name} connectedAction={retryButton} />
      ))}
    </>
  );
}
