/** The uploads that are under way or have failed. They continue when the user leaves the conversation. */
import { type Signal, signal } from "@preact/signals";
import type { ThreadFile } from "../../../sdk/types/messages.ts";
import type { Drafts } from "./drafts.ts";
import type { Gateway } from "./gateway.ts";
import { getThreadApiPath } from "./threads.ts";

export interface Upload {
  threadId: string;
  file: File;
  sentBytes: Signal<number>;
  error: Signal<unknown>;
  controller: AbortController;
}

export function createUploads(gateway: Gateway, drafts: Drafts) {
  const items = signal<Upload[]>([]);

  function removeUpload(upload: Upload): void {
    upload.controller.abort();
    items.value = items.peek().filter((other) => other !== upload);
  }

  /** Adds the file to the thread's draft once it is stored. */
  async function sendUpload(upload: Upload): Promise<void> {
    const { threadId, file, sentBytes, error, controller } = upload;
    error.value = null;
    try {
      const stored = await gateway.upload<ThreadFile>(
        `${getThreadApiPath(threadId)}/files?${new URLSearchParams({ name: file.name })}`,
        file,
        { signal: controller.signal, onProgress: (byteCount) => sentBytes.value = byteCount },
      );
      drafts.updateOptions(threadId, {
        attachments: [...drafts.getOptions(threadId).attachments ?? [], stored],
      });
      removeUpload(upload);
    } catch (thrown) {
      error.value = thrown;
    }
  }

  return {
    listUploads: (threadId: string | null) => items.value.filter((upload) => upload.threadId === threadId),
    startUpload(threadId: string, file: File): void {
      const upload = {
        threadId,
        file,
        sentBytes: signal(0),
        error: signal<unknown>(null),
        controller: new AbortController(),
      };
      items.value = [...items.peek(), upload];
      sendUpload(upload);
    },
    retryUpload: sendUpload,
    removeUpload,
    abortUploads: () => items.peek().forEach(removeUpload),
  };
}
