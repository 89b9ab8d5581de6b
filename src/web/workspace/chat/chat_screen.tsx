import { MessageSquareOff } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { AgentListing } from "../../../protocol/http/threads.ts";
import { MissingScreen, Screen } from "../shell/screen.tsx";
import { ToolbarActions } from "../shell/plugin_actions.tsx";
import { useApp, useText } from "../state/app.ts";
import { useUser } from "../state/user.ts";
import { Pending } from "../ui/feedback.tsx";
import { type Loaded, useLoaded } from "../ui/tasks.ts";
import { Composer } from "./composer.tsx";
import { type Conversation, createConversation } from "./conversation.ts";
import { FilesButton } from "./files/files_dialog.tsx";
import { MessageList } from "./message_list.tsx";
import { ToolPicker } from "./tool_picker.tsx";
import { useToolPicker } from "./use_tool_picker.ts";
import { Welcome } from "./welcome.tsx";

/** Keeps the conversation when a new chat gets its `threadId`, and creates another on any other change. */
export function ChatScreen({ threadId }: { threadId: string | null }) {
  const app = useApp();
  const user = useUser();
  const ref = useRef<Conversation | null>(null);
  if (!ref.current || ref.current.threadId.peek() !== threadId) {
    ref.current = createConversation(app, user, threadId);
  }
  const conversation = ref.current;
  useLayoutEffect(() => conversation.close, [conversation]);
  const agent = useLoaded(() => app.gateway.get<AgentListing>("/api/agent"));
  useLayoutEffect(() => void (conversation.agentListing.value = agent.value), [conversation, agent.value]);
  return <Chat key={conversation} conversation={conversation} agent={agent} />;
}

function Chat({ conversation, agent }: { conversation: Conversation; agent: Loaded<AgentListing> }) {
  const t = useText();
  const thread = useUser().threads.findThread(conversation.threadId.value);
  const phase = conversation.phase.value;
  const messages = conversation.messages.value;
  const { openPicker, pickerProps } = useToolPicker(conversation);
  // A thread leaves the list when another tab has deleted it.
  const isUnlisted = !thread && phase === "idle" && conversation.threadId.value !== null;
  useEffect(() => void (isUnlisted && conversation.load()), [isUnlisted]);

  if (phase === "missing") {
    return (
      <MissingScreen icon={MessageSquareOff} title={t.conversationMissing} text={t.conversationMissingText} />
    );
  }

  function renderBody() {
    const renderPending = (error: unknown, retry: () => void) => (
      <div class="page">
        <Pending error={error} onRetry={retry} />
      </div>
    );
    if (phase === "loading") return renderPending(conversation.loadError.value, conversation.load);
    if (
      messages.length > 0 || phase !== "idle" || conversation.result.value ||
      conversation.versions.value.length > 0
    ) {
      return <MessageList conversation={conversation} />;
    }
    if (!agent.value) return renderPending(agent.error, agent.reload);
    return <Welcome hasModel={agent.value.models.length > 0} onPickTool={() => openPicker({})} />;
  }

  return (
    <Screen
      title={thread?.values.title || (phase === "loading" ? t.loading : t.newChat)}
      actions={thread && phase !== "loading" && (
        <>
          <FilesButton conversation={conversation} />
          <ToolbarActions thread={thread} />
        </>
      )}
    >
      {renderBody()}
      <Composer conversation={conversation} agent={agent} onPickTool={openPicker} />
      {pickerProps && <ToolPicker {...pickerProps} />}
    </Screen>
  );
}
