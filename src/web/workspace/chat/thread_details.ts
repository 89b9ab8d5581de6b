/** What a conversation shows besides the last page of its messages: earlier pages, versions, files and the agent. */
import { batch, signal } from "@preact/signals";
import type { Thread, ThreadVersion } from "../../../protocol/http/threads.ts";
import type { Message, ThreadFile } from "../../../sdk/types/messages.ts";
import type { Gateway } from "../state/gateway.ts";

export function createThreadDetails(gateway: Gateway, getApiPath: (rest: string) => string) {
  const storedSelection = signal<Pick<Thread, "agent" | "model"> | null>(null);
  const versions = signal<ThreadVersion[]>([]);
  /** `null` until they are listed. */
  const files = signal<ThreadFile[] | null>(null);
  const earlierMessages = signal<Message[]>([]);
  /** The number of messages before `earlierMessages`. */
  const earlierCount = signal(0);
  let lastPageStart = 0;
  /** Numbers the listings, so that a slow response cannot overwrite a later one. */
  let filesSequence = 0;

  function applyThread(thread: Thread): void {
    storedSelection.value = { agent: thread.agent, model: thread.model };
    versions.value = thread.versions;
  }

  /** After a failure the previous list stays, until the next change. */
  async function refreshFiles(): Promise<void> {
    const sequence = ++filesSequence;
    const listing = await gateway.get<{ items: ThreadFile[] }>(getApiPath("/files")).catch(() => undefined);
    if (listing && sequence === filesSequence) files.value = listing.items;
  }

  return {
    storedSelection,
    versions,
    files,
    earlierMessages,
    earlierCount,
    applyThread,
    refreshFiles,
    /** Lists the new files of a message at once, so that they do not appear deleted until the next listing. */
    addFiles(added: ThreadFile[]): void {
      const listed = files.peek();
      if (listed) {
        files.value = listed.concat(added.filter(({ path }) => !listed.some((file) => file.path === path)));
      }
    },
    /** The page before the first message is empty. After a failure the previous values stay. */
    refreshThread: () => gateway.get<Thread>(getApiPath("?before=0")).then(applyThread, () => {}),
    /** Discards the earlier pages if the last page no longer follows them. */
    setLastPageStart(start = 0): void {
      if (start === lastPageStart) return;
      earlierCount.value = lastPageStart = start;
      earlierMessages.value = [];
    },
    async loadEarlier(): Promise<void> {
      const before = earlierCount.peek();
      const page = await gateway.get<Thread>(getApiPath(`?before=${before}`));
      if (before !== earlierCount.peek()) return;
      batch(() => {
        earlierMessages.value = page.values.messages.concat(earlierMessages.peek());
        earlierCount.value = page.earlier_messages ?? 0;
      });
    },
    async deleteFile(path: string): Promise<void> {
      await gateway.send("DELETE", getApiPath(`/files?${new URLSearchParams({ path })}`));
      await refreshFiles();
    },
  };
}
