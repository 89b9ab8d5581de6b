/** The composer's files: choosing, dropping and pasting them, and their progress. */
import { Paperclip, X } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { getFileName, MAX_ATTACHMENTS, MAX_BINARY_FILE_BYTES } from "../../../../protocol/thread_files.ts";
import type { ThreadFile } from "../../../../sdk/types/messages.ts";
import { useText } from "../../state/app.ts";
import type { Upload } from "../../state/uploads.ts";
import { useUser } from "../../state/user.ts";
import { Button } from "../../ui/button.tsx";
import { ErrorNotice } from "../../ui/feedback.tsx";
import type { Conversation } from "../conversation.ts";
import { focusComposer } from "../keyboard.ts";
import { formatFileSize } from "./file_info.ts";
import { FileChip, FileLabel } from "./file_list.tsx";

export type Attachments = ReturnType<typeof useAttachments>;

export function useAttachments(conversation: Conversation) {
  const t = useText();
  const { drafts, uploads } = useUser();
  const [error, setError] = useState<unknown>(null);
  const listStored = () => drafts.getOptions(conversation.threadId.value).attachments ?? [];
  const listUploads = () => uploads.listUploads(conversation.threadId.value);

  /** Throws after it has started the uploads of the files that are within the limits. */
  async function uploadFiles(files: File[]): Promise<void> {
    const oversized = files.filter(({ size }) => size > MAX_BINARY_FILE_BYTES);
    for (const file of files.filter((file) => !oversized.includes(file))) {
      const threadId = await conversation.ensureThread();
      if (listStored().length + listUploads().length >= MAX_ATTACHMENTS) {
        throw new Error(t.tooManyFiles(MAX_ATTACHMENTS));
      }
      uploads.startUpload(threadId, file);
    }
    if (oversized.length === 0) return;
    throw new Error(
      `${oversized.map(({ name }) => name).join(", ")}: ${
        t.fileTooLarge(formatFileSize(MAX_BINARY_FILE_BYTES))
      }`,
    );
  }

  return {
    error,
    stored: listStored(),
    uploads: listUploads(),
    addFiles(files: Iterable<File>): void {
      setError(null);
      uploadFiles([...files]).catch(setError);
    },
    /** Removes `files` from the draft, and not from the thread. */
    detachFiles(files: ThreadFile[]): void {
      setError(null);
      const attachments = listStored().filter(({ path }) => !files.some((file) => file.path === path));
      drafts.updateOptions(conversation.threadId.peek(), { attachments });
    },
  };
}

/** A copy from an office program has both its text and a picture of it. Only the text is pasted then. */
export function attachPastedFiles(event: ClipboardEvent, { addFiles }: Attachments): void {
  const data = event.clipboardData;
  if (!data?.files.length || data.types.includes("text/html") && data.getData("text/plain").trim()) return;
  event.preventDefault();
  addFiles(data.files);
}

/** Accepts files that are dropped anywhere in the window, which would otherwise navigate to them. */
export function DropOverlay({ attachments }: { attachments: Attachments }) {
  const t = useText();
  const [isDragging, setDragging] = useState(false);
  const latest = useRef(attachments);
  latest.current = attachments;
  useEffect(() => {
    const listeners = new AbortController();
    function onDrag(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setDragging(event.type === "dragover" || event.type === "dragleave" && event.relatedTarget !== null);
      if (event.type === "drop") latest.current.addFiles(event.dataTransfer.files);
    }
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      document.addEventListener(type, onDrag, { signal: listeners.signal });
    }
    return () => listeners.abort();
  }, []);
  return isDragging ? <p class="drop-overlay">{t.dropFiles}</p> : null;
}

export function AttachButton({ attachments }: { attachments: Attachments }) {
  const input = useRef<HTMLInputElement>(null);
  function onChange() {
    attachments.addFiles(input.current!.files!);
    // Otherwise choosing the same file again would be no change.
    input.current!.value = "";
  }
  return (
    <>
      <input ref={input} type="file" multiple hidden onChange={onChange} />
      <Button
        kind="quiet"
        class="small"
        icon={Paperclip}
        label={useText().attachFiles}
        onClick={() => input.current!.click()}
      />
    </>
  );
}

function RemoveButton({ name, onRemove }: { name: string; onRemove(): void }) {
  return (
    <Button
      kind="quiet"
      class="small"
      icon={X}
      label={useText().removeFile(name)}
      onClick={() => (focusComposer(), onRemove())}
    />
  );
}

function UploadChip({ upload }: { upload: Upload }) {
  const t = useText();
  const { uploads } = useUser();
  const { file: { name, size }, sentBytes, error } = upload;
  return (
    <li class={error.value ? "file-chip failed" : "file-chip"}>
      <span class="file-summary">
        <FileLabel name={name}>
          {error.value
            ? formatFileSize(size)
            : <progress aria-label={t.uploading(name)} max={size} value={sentBytes.value} />}
        </FileLabel>
      </span>
      <RemoveButton name={name} onRemove={() => uploads.removeUpload(upload)} />
      <ErrorNotice
        error={error.value}
        isRetryManual
        onRetry={() => (focusComposer(), uploads.retryUpload(upload))}
      />
    </li>
  );
}

export function AttachmentList(
  { conversation, attachments }: { conversation: Conversation; attachments: Attachments },
) {
  const t = useText();
  const { stored, uploads } = attachments;
  if (stored.length + uploads.length === 0) return null;

  function removeFile(file: ThreadFile) {
    attachments.detachFiles([file]);
    const isSent = conversation.messages.peek().some((message) =>
      message.type === "human" && message.attachments?.some(({ path }) => path === file.path)
    );
    // If this fails, the file stays in the conversation's list of files, from which it can be deleted.
    if (!isSent) conversation.deleteFile(file.path).catch(conversation.refreshFiles);
  }

  return (
    <ul class="file-list" aria-label={t.attachments}>
      {stored.map((file) => (
        <FileChip key={file.path} threadId={conversation.threadId.value!} file={file}>
          <RemoveButton name={getFileName(file.path)} onRemove={() => removeFile(file)} />
        </FileChip>
      ))}
      {uploads.map((upload) => <UploadChip key={upload} upload={upload} />)}
    </ul>
  );
}
