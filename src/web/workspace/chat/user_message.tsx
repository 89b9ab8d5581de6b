import { Pencil, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { getFileName } from "../../../protocol/thread_files.ts";
import type { HumanMessage, ThreadFile } from "../../../sdk/types/messages.ts";
import { useText } from "../state/app.ts";
import { Button, CopyButton } from "../ui/button.tsx";
import { Form } from "../ui/form.tsx";
import type { Conversation } from "./conversation.ts";
import { FileChip, FileList } from "./files/file_list.tsx";
import { focusComposer, isSubmitKey } from "./keyboard.ts";
import { getMessageAnchor } from "./message_anchor.ts";
import { useToolLabel } from "./tool_name.tsx";
import { VersionSwitcher } from "./version_switcher.tsx";

export function UserMessage(
  { conversation, id, text, attachments, children }: {
    conversation: Conversation;
    id?: string;
    text: string;
    attachments?: ThreadFile[];
    children?: ComponentChildren;
  },
) {
  const t = useText();
  const tool = text.match(/^\/tool (\S+) \{/)?.[1] ?? "";
  const { short } = useToolLabel(tool);
  return (
    <article id={id && getMessageAnchor(id)} class="message human" aria-label={t.you}>
      <FileList conversation={conversation} files={attachments} />
      {text && <p class="plain-text" dir="auto">{text.replace(`/tool ${tool}`, () => `/tool ${short}`)}</p>}
      {children}
    </article>
  );
}

function MessageEditor(
  { conversation, message, onClose }: { conversation: Conversation; message: HumanMessage; onClose(): void },
) {
  const t = useText();
  const [attachments, setAttachments] = useState(message.attachments ?? []);
  const input = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    input.current!.focus();
    input.current!.setSelectionRange(message.content.length, message.content.length);
  }, []);

  function closeEditor() {
    focusComposer();
    onClose();
  }

  async function sendEdit({ text }: { text: string }) {
    await conversation.sendMessage(text.trim(), attachments, message.id);
    closeEditor();
  }

  function removeAttachment(file: ThreadFile) {
    input.current!.focus();
    setAttachments(attachments.filter((other) => other !== file));
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Escape" && !event.isComposing) closeEditor();
    if (!isSubmitKey(event)) return;
    event.preventDefault();
    input.current!.form!.requestSubmit();
  }

  return (
    <div class="message-editor">
      <ul class="file-list">
        {attachments.map((file) => (
          <FileChip key={file.path} threadId={conversation.threadId.value!} file={file}>
            <Button
              kind="quiet"
              class="small"
              icon={X}
              label={t.removeFile(getFileName(file.path))}
              onClick={() =>
                removeAttachment(file)}
            />
          </FileChip>
        ))}
      </ul>
      <Form submitLabel={t.saveAndSend} onSubmit={sendEdit} onCancel={closeEditor}>
        <textarea
          ref={input}
          name="text"
          dir="auto"
          aria-label={t.editedMessage}
          required={attachments.length === 0}
          defaultValue={message.content}
          onKeyDown={onKeyDown}
        />
      </Form>
    </div>
  );
}

/** A stored message of the user's, with its actions. */
export function EditableUserMessage(
  { conversation, message, parentId }: {
    conversation: Conversation;
    message: HumanMessage;
    parentId: string | null | undefined;
  },
) {
  const t = useText();
  const [isEditing, setEditing] = useState(false);
  if (isEditing) {
    return (
      <MessageEditor
        conversation={conversation}
        message={message}
        onClose={() => setEditing(false)}
      />
    );
  }
  const { id, content, attachments, direct_call } = message;
  return (
    <UserMessage conversation={conversation} id={id} text={content} attachments={attachments}>
      <div class="message-actions row">
        {content && <CopyButton text={content} label={t.copyMessage} />}
        {!direct_call && (
          <Button
            kind="quiet"
            class="small"
            icon={Pencil}
            label={t.editMessage}
            onClick={() => setEditing(true)}
          />
        )}
        <VersionSwitcher conversation={conversation} parentId={parentId} />
      </div>
    </UserMessage>
  );
}
