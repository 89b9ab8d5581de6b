import { FolderOpen, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { getFileName } from "../../../../protocol/thread_files.ts";
import { useText } from "../../state/app.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog, FormDialog } from "../../ui/dialog.tsx";
import type { Conversation } from "../conversation.ts";
import { DownloadLink, FileChip } from "./file_list.tsx";

function FilesDialog({ conversation, onClose }: { conversation: Conversation; onClose(): void }) {
  const t = useText();
  const threadId = conversation.threadId.value!;
  const files = conversation.files.value ?? [];
  const [pathToDelete, setPathToDelete] = useState<string | null>(null);

  async function deleteFile() {
    await conversation.deleteFile(pathToDelete!);
    setPathToDelete(null);
    // The button that the confirmation would return the focus to is gone.
    setTimeout(() => document.querySelector<HTMLElement>(".dialog-close")?.focus());
  }

  return (
    <>
      <Dialog title={t.files} isWide onClose={onClose}>
        {files.length === 0 && <p class="muted">{t.noFiles}</p>}
        <ul class="file-list all-files">
          {files.map((file) => (
            <FileChip key={file.path} threadId={threadId} file={file} caption={file.path}>
              <DownloadLink threadId={threadId} file={file} />
              <Button
                kind="quiet"
                class="small"
                icon={Trash2}
                label={t.deleteFile(getFileName(file.path))}
                onClick={() => setPathToDelete(file.path)}
              />
            </FileChip>
          ))}
        </ul>
      </Dialog>
      {pathToDelete && (
        <FormDialog
          title={t.deleteFileTitle}
          submitLabel={t.delete}
          isDestructive
          onSubmit={deleteFile}
          onCancel={() => setPathToDelete(null)}
        >
          <p>{t.deleteFileText(getFileName(pathToDelete))}</p>
        </FormDialog>
      )}
    </>
  );
}

/** Opens the list of all the conversation's files. It is absent while there are none. */
export function FilesButton({ conversation }: { conversation: Conversation }) {
  const t = useText();
  const [isOpen, setOpen] = useState(false);
  if (!isOpen && !conversation.files.value?.length) return null;
  function openDialog() {
    conversation.refreshFiles();
    setOpen(true);
  }
  return (
    <>
      <Button kind="quiet" icon={FolderOpen} label={t.files} onClick={openDialog} />
      {isOpen && <FilesDialog conversation={conversation} onClose={() => setOpen(false)} />}
    </>
  );
}
