/** The user's conversations, newest first, as far as they have been paged in. */
import { batch, signal } from "@preact/signals";
import type { Thread, ThreadListItem, ThreadStatus } from "../../../protocol/http/threads.ts";
import type { ThreadSummary } from "../../../sdk/types/messages.ts";
import { type Gateway, hasStatus } from "./gateway.ts";

const PAGE_SIZE = 40;

export interface ThreadPage {
  items: ThreadListItem[];
  cursor: string | null;
}

export const getThreadApiPath = (threadId: string) => `/api/threads/${encodeURIComponent(threadId)}`;

function toThreadSummary({ thread_id, created_at, updated_at, values }: ThreadSummary): ThreadSummary {
  return { thread_id, created_at, updated_at, values: { title: values.title } };
}

export function createThreads(gateway: Gateway) {
  /** Includes threads that were opened by URL before their page of the list was loaded. */
  const items = signal<ThreadSummary[]>([]);
  const hasMore = signal(true);
  const statuses = signal<Record<string, ThreadStatus>>({});
  let cursor: string | null = null;

  function setStatuses(...threads: Pick<ThreadListItem, "thread_id" | "status">[]) {
    const changed = threads.filter(({ thread_id, status }) =>
      (statuses.peek()[thread_id] ?? "idle") !== status
    );
    if (changed.length === 0) return;
    statuses.value = {
      ...statuses.peek(),
      ...Object.fromEntries(changed.map(({ thread_id, status }) => [thread_id, status])),
    };
  }

  /** Empty parameters are omitted. */
  function fetchPage(
    query: Record<string, string | null | undefined>,
    signal?: AbortSignal,
  ): Promise<ThreadPage> {
    const parameters = Object.entries({ limit: `${PAGE_SIZE}`, ...query }).filter(([, value]) => value);
    return gateway.get(`/api/threads?${new URLSearchParams(parameters)}`, signal);
  }

  function upsertThreads(...threads: ThreadSummary[]) {
    const byId = new Map(
      [...items.peek(), ...threads.map(toThreadSummary)].map((item) => [item.thread_id, item]),
    );
    items.value = [...byId.values()].sort((a, b) => Date.parse(b.updated_at) - Date.parse(a.updated_at));
  }
  const findThread = (threadId: string | null) => items.value.find((item) => item.thread_id === threadId);

  function updateThread(threadId: string, changes: Partial<ThreadSummary>) {
    const thread = findThread(threadId);
    if (thread) upsertThreads({ ...thread, ...changes });
  }

  async function cacheThread(request: Promise<Thread>) {
    const thread = await request;
    upsertThreads(thread);
    setStatuses(thread);
    return thread;
  }

  function dropThread(threadId: string) {
    items.value = items.peek().filter((item) => item.thread_id !== threadId);
  }

  /** Applies what other tabs and clients have changed in the first page. After a failure the list stays. */
  async function refreshList() {
    const itemsBefore = items.peek();
    const page = await fetchPage({}).catch(() => undefined);
    if (!page) return;
    setStatuses(...page.items);
    // The page may predate a change that this tab made meanwhile.
    if (items.peek() !== itemsBefore) return;
    const oldestTime = page.cursor ? Date.parse(page.items.at(-1)!.updated_at) : -Infinity;
    batch(() => {
      items.value = itemsBefore.filter(({ updated_at }) => Date.parse(updated_at) <= oldestTime);
      upsertThreads(...page.items);
    });
  }

  return {
    items,
    hasMore,
    findThread,
    updateThread,
    statuses,
    setStatuses,
    fetchPage,
    refreshList,
    getThread: (threadId: string) =>
      cacheThread(gateway.get(getThreadApiPath(threadId))).catch((error) => {
        if (hasStatus(error, 404)) dropThread(threadId);
        throw error;
      }),
    createThread: () => cacheThread(gateway.post("/api/threads")),
    async loadMore() {
      const page = await fetchPage({ cursor });
      setStatuses(...page.items);
      cursor = page.cursor;
      hasMore.value = Boolean(cursor);
      upsertThreads(...page.items);
    },
    async renameThread(threadId: string, title: string) {
      await gateway.send("PATCH", getThreadApiPath(threadId), { title });
      updateThread(threadId, { values: { title } });
    },
    async removeThread(threadId: string) {
      await gateway.send("DELETE", getThreadApiPath(threadId)).catch((error) => {
        if (!hasStatus(error, 404)) throw error;
      });
      dropThread(threadId);
    },
  };
}

export type Threads = ReturnType<typeof createThreads>;
