import { Download } from "lucide-preact";
import { useState } from "preact/hooks";
import { decodeText } from "../../../../lib/text/decode_text.ts";
import { KIB } from "../../../../lib/units.ts";
import { getFileName } from "../../../../protocol/thread_files.ts";
import type { ThreadFile } from "../../../../sdk/types/messages.ts";
import { useApp, useText } from "../../state/app.ts";
import { CodeBlock } from "../../ui/code_block.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Notice, Pending } from "../../ui/feedback.tsx";
import { useLoaded } from "../../ui/tasks.ts";
import { getContentPath, getPreviewKind } from "./file_info.ts";

const MAX_TEXT_PREVIEW_BYTES = 64 * KIB;

interface PreviewProps {
  file: ThreadFile;
  contentPath: string;
}

/** Reads no more of the body than `maxBytes` needs. */
async function readTextPrefix(response: Response, maxBytes: number): Promise<string> {
  const prefix = new Uint8Array(maxBytes);
  const reader = response.body!.getReader();
  let length = 0;
  while (length < maxBytes) {
    const { done, value } = await reader.read();
    if (done) return decodeText(prefix.subarray(0, length));
    prefix.set(value.subarray(0, maxBytes - length), length);
    length += value.length;
  }
  await reader.cancel();
  return decodeText(prefix, true);
}

function TextPreview({ file, contentPath }: PreviewProps) {
  const t = useText();
  const { gateway } = useApp();
  const text = useLoaded(
    async () => readTextPrefix(await gateway.send("GET", contentPath), MAX_TEXT_PREVIEW_BYTES),
    { isConstant: true },
  );
  if (text.value === undefined) return <Pending error={text.error} onRetry={text.reload} />;
  return (
    <>
      <CodeBlock caption={file.path} text={text.value} />
      {file.size > MAX_TEXT_PREVIEW_BYTES && <small>{t.previewTruncated}</small>}
    </>
  );
}

function ImagePreview({ url, file }: { url: string; file: ThreadFile }) {
  const t = useText();
  const [hasFailed, setFailed] = useState(false);
  return hasFailed
    ? <Notice tone="warning">{t.previewFailed}</Notice>
    : <img class="image-preview" src={url} alt={getFileName(file.path)} onError={() => setFailed(true)} />;
}

/** A `data:` URL has no origin, so the image's scripts cannot reach the workspace even if it is opened in a tab. */
function SvgPreview({ file, contentPath }: PreviewProps) {
  const { gateway } = useApp();
  const source = useLoaded(async () => (await gateway.send("GET", contentPath)).text(), { isConstant: true });
  return source.value === undefined
    ? <Pending error={source.error} onRetry={source.reload} />
    : <ImagePreview file={file} url={`data:image/svg+xml,${encodeURIComponent(source.value)}`} />;
}

export function FilePreview(
  { threadId, file, onClose }: { threadId: string; file: ThreadFile; onClose(): void },
) {
  const t = useText();
  const contentPath = getContentPath(threadId, file);
  const url = useApp().gateway.getUrl(contentPath);
  const kind = getPreviewKind(file);
  return (
    <Dialog title={getFileName(file.path)} isWide onClose={onClose}>
      <div class="file-preview stack">
        {kind === "image" && <ImagePreview file={file} url={url} />}
        {kind === "svg" && <SvgPreview file={file} contentPath={contentPath} />}
        {kind === "text" && <TextPreview file={file} contentPath={contentPath} />}
      </div>
      <div class="form-actions">
        <a class="button plain" href={url} download>
          <Download />
          {t.download}
        </a>
      </div>
    </Dialog>
  );
}
