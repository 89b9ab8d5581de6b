import { Download, File, FileImage, FileText, FileX } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { getFileName } from "../../../../protocol/thread_files.ts";
import type { ThreadFile } from "../../../../sdk/types/messages.ts";
import { useApp, useText } from "../../state/app.ts";
import type { Conversation } from "../conversation.ts";
import { formatFileSize, getContentPath, getPreviewKind } from "./file_info.ts";
import { FilePreview } from "./file_preview.tsx";

const FILE_ICONS = { image: FileImage, svg: FileImage, text: FileText, binary: File };

export function FileLabel({ name, children }: { name: string; children: ComponentChildren }) {
  return (
    <span class="file-label">
      <bdi class="clip" title={name}>{name}</bdi>
      <small class="clip">{children}</small>
    </span>
  );
}

/** A stored file, with its preview. `children` replace its download link. */
export function FileChip(
  { threadId, file, caption, children }: {
    threadId: string;
    file: ThreadFile;
    caption?: string;
    children?: ComponentChildren;
  },
) {
  const t = useText();
  const url = useApp().gateway.getUrl(getContentPath(threadId, file));
  const [isPreviewOpen, setPreviewOpen] = useState(false);
  const name = getFileName(file.path);
  const kind = getPreviewKind(file);
  const Icon = FILE_ICONS[kind ?? "binary"];
  const summary = (
    <>
      <span class="file-icon">{kind === "image" ? <img src={url} alt="" loading="lazy" /> : <Icon />}</span>
      <FileLabel name={name}>{[formatFileSize(file.size), caption].filter(Boolean).join(" · ")}</FileLabel>
    </>
  );
  return (
    <li class="file-chip">
      {kind
        ? (
          <button
            type="button"
            class="file-summary"
            aria-label={t.previewFile(name)}
            onClick={() => setPreviewOpen(true)}
          >
            {summary}
          </button>
        )
        : <span class="file-summary">{summary}</span>}
      {children ?? <DownloadLink threadId={threadId} file={file} />}
      {isPreviewOpen && <FilePreview threadId={threadId} file={file} onClose={() => setPreviewOpen(false)} />}
    </li>
  );
}

export function DownloadLink({ threadId, file }: { threadId: string; file: ThreadFile }) {
  const label = useText().downloadFile(getFileName(file.path));
  const url = useApp().gateway.getUrl(getContentPath(threadId, file));
  return (
    <a class="button quiet small icon-only" href={url} download aria-label={label} title={label}>
      <Download />
    </a>
  );
}

/** The files of a message, as they are now: they may have been changed or deleted since. */
export function FileList({ conversation, files = [] }: { conversation: Conversation; files?: ThreadFile[] }) {
  const t = useText();
  if (files.length === 0) return null;
  const listed = conversation.files.value;
  return (
    <ul class="file-list">
      {files.map((file) => {
        const current = listed ? listed.find(({ path }) => path === file.path) : file;
        return current
          ? <FileChip key={file.path} threadId={conversation.threadId.value!} file={current} />
          : (
            <li key={file.path} class="file-chip">
              <span class="file-summary">
                <span class="file-icon">
                  <FileX />
                </span>
                <FileLabel name={getFileName(file.path)}>{t.fileDeleted}</FileLabel>
              </span>
            </li>
          );
      })}
    </ul>
  );
}
