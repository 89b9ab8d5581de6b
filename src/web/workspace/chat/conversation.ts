/** One open conversation: loads it, starts runs, and follows a run until it is done. */
import { SYSTEM_CLOCK, waitForDelay } from "../../../lib/async/clock.ts";
import { batch, computed, signal } from "@preact/signals";
import { applyRunEvent, INITIAL_RUN_STATE } from "../../../protocol/http/run_state.ts";
import type { AgentListing, AgentSelection, RunEvent, RunRequest } from "../../../protocol/http/threads.ts";
import type { Message, ThreadFile } from "../../../sdk/types/messages.ts";
import type { AppState } from "../state/app.ts";
import { hasStatus } from "../state/gateway.ts";
import { getChatPath } from "../state/router.ts";
import { getThreadApiPath } from "../state/threads.ts";
import type { UserState } from "../state/user.ts";
import { resolveSelection } from "./agent_selection.ts";
import { type PendingMessage, updatePendingMessage } from "./pending_message.ts";
import { isUnconfirmed, postRun } from "./post_run.ts";
import { readRunEvents } from "./run_stream.ts";
import { createThreadDetails } from "./thread_details.ts";
import { findLastUserMessage } from "./transcript.ts";

type Phase = "loading" | "missing" | "idle" | "running" | "reconnecting";

const FILE_CHANGING_TOOLS = ["write_file", "edit_file", "delete"];

/** The files that `message` adds to its thread, or `undefined` if it cannot have changed any. */
function getAddedFiles(message: Message): ThreadFile[] | undefined {
  if (message.type === "tool") {
    return message.files ?? (FILE_CHANGING_TOOLS.includes(message.name) ? [] : undefined);
  }
  return message.type === "human" ? message.attachments : undefined;
}

const getRetryDelayMs = (failureCount: number) => Math.min(250 * 2 ** failureCount, 8000);

/** `openedId` is `null` for a new chat, which gets its thread with its first message. */
export function createConversation(
  { gateway, router }: AppState,
  { threads, drafts }: UserState,
  openedId: string | null,
) {
  const threadId = signal(openedId);
  const phase = signal<Phase>(openedId ? "loading" : "idle");
  const loadError = signal<unknown>(null);
  const isRunning = computed(() => phase.value === "running" || phase.value === "reconnecting");
  let isClosed = false;
  let subscription = new AbortController();
  const getApiPath = (rest: string) => getThreadApiPath(threadId.peek()!) + rest;

  const details = createThreadDetails(gateway, getApiPath);
  const pending = signal<PendingMessage | null>(null);
  const actionError = signal<unknown>(null);
  const startedRunCount = signal(0);
  const agentListing = signal<AgentListing | undefined>(undefined);
  const selection = computed(() =>
    resolveSelection(
      drafts.getOptions(threadId.value).selection ?? details.storedSelection.value,
      agentListing.value,
    )
  );
  let threadCreation: Promise<string> | undefined;

  let latest = INITIAL_RUN_STATE;
  const rendered = signal(latest);
  let animationFrameId = 0;
  function renderLatest() {
    cancelAnimationFrame(animationFrameId);
    animationFrameId = 0;
    rendered.value = latest;
  }

  function handleEvent(event: RunEvent) {
    latest = applyRunEvent(latest, event);
    // Renders deltas at most once per animation frame.
    if (event.type === "delta") return void (animationFrameId ||= requestAnimationFrame(renderLatest));
    // The transcript is replaced after an edit or a retry, in this tab or another.
    if (event.type === "messages") details.refreshThread();
    const addedFiles = event.type === "message" ? getAddedFiles(event.message) : undefined;
    if (addedFiles) details.addFiles(addedFiles);
    if (addedFiles || event.type === "messages") details.refreshFiles();
    batch(() => {
      if (event.type === "run") threads.updateThread(threadId.peek()!, { values: { title: event.title } });
      phase.value = event.type === "done" ? "idle" : "running";
      const status = latest.result ? "idle" : latest.approvals.length > 0 ? "waiting" : "running";
      threads.setStatuses({ thread_id: threadId.peek()!, status });
      if (event.type === "messages") details.setLastPageStart(event.earlier_messages);
      resolvePendingMessage(event);
      renderLatest();
    });
    if (isClosed) close();
  }

  /** Unsubscribes, as soon as no message is pending. The run continues. */
  function close() {
    isClosed = true;
    if (!pending.peek()) subscription.abort();
  }

  /** A message that was not stored by the end of its run goes back to the composer. */
  function resolvePendingMessage(event: RunEvent) {
    const previous = pending.peek();
    const sent = pending.value = previous && updatePendingMessage(previous, event, latest.messages);
    if (!sent || event.type !== "done") return;
    pending.value = null;
    const id = threadId.peek();
    drafts.set(id, [sent.text, drafts.get(id)].filter(Boolean).join("\n\n"));
    drafts.updateOptions(id, {
      attachments: [...sent.attachments, ...drafts.getOptions(id).attachments ?? []],
    });
  }

  /** Reads `stream`, or joins the current run, and joins again each time the connection drops. */
  async function followRun(stream?: Response) {
    subscription.abort();
    const { signal } = subscription = new AbortController();
    phase.value = "running";
    for (let failureCount = 0; stream || !(isClosed || signal.aborted); failureCount++, stream = undefined) {
      let isDone = false;
      try {
        stream ??= await gateway.send("GET", getApiPath("/events"));
        await readRunEvents(stream, signal, (event) => {
          failureCount = 0;
          isDone = event.type === "done";
          handleEvent(event);
        });
      } catch (error) {
        if (hasStatus(error, 404)) return void (phase.value = "missing");
      }
      if (isDone || signal.aborted) return;
      phase.value = "reconnecting";
      await waitForDelay(SYSTEM_CLOCK, getRetryDelayMs(failureCount));
    }
  }

  async function load() {
    loadError.value = null;
    try {
      const stateBefore = latest;
      const thread = await threads.getThread(threadId.peek()!);
      // A stream has delivered newer events meanwhile.
      if (latest !== stateBefore || isRunning.peek()) return;
      const { values: { messages }, approvals, status, last_run } = thread;
      latest = {
        ...INITIAL_RUN_STATE,
        messages,
        approvals,
        result: last_run && { type: "done", ...last_run },
      };
      details.refreshFiles();
      batch(() => {
        details.applyThread(thread);
        details.setLastPageStart(thread.earlier_messages);
        renderLatest();
        if (status === "idle") phase.value = "idle";
        else followRun();
      });
    } catch (error) {
      if (hasStatus(error, 404)) phase.value = "missing";
      else loadError.value = error;
    }
  }
  if (openedId) load();

  async function createThread(title?: string) {
    const { thread_id: id } = await threads.createThread();
    if (title) await threads.renameThread(id, title);
    batch(() => {
      drafts.moveToThread(id);
      threadId.value = id;
      if (!isClosed) router.navigate(getChatPath(id), { replace: true });
    });
    return id;
  }

  /** Resolves to the thread's ID. `title` names a thread that this creates. */
  async function ensureThread(title?: string): Promise<string> {
    return threadId.peek() ??
      await (threadCreation ??= createThread(title).finally(() => threadCreation = undefined));
  }

  /** Resolves once the gateway has accepted the request. `attachments` are those that a message names. */
  async function startRun(request: RunRequest, title?: string, attachments: ThreadFile[] = []) {
    const id = await ensureThread(title);
    const { stream, isRepeated } = await postRun(
      { gateway, drafts },
      id,
      request,
      latest.messages.at(-1)?.id ?? null,
    )
      .catch((error) => {
        // Another tab has an active run, or this request may have started one, so load and follow it.
        if (hasStatus(error, 409) || isUnconfirmed(error)) load();
        throw error;
      });
    latest = { ...latest, result: null };
    batch(() => {
      threads.updateThread(id, { updated_at: new Date().toISOString() });
      actionError.value = null;
      startedRunCount.value++;
      if ("message" in request) {
        if (attachments.length > 0) details.addFiles(attachments);
        const afterId = findLastUserMessage(latest.messages)?.id;
        pending.value = { text: request.message, attachments, afterId, isRepeated, hasStarted: false };
      }
      followRun(stream);
    });
  }

  /** Starts a run with the agent and model that are shown, which the thread then keeps. */
  async function startSelectedRun(request: RunRequest, attachments?: ThreadFile[]) {
    const selected = selection.peek();
    await startRun({ ...request, ...selected }, undefined, attachments);
    // A retry of a direct tool call selects nothing.
    if ("retry" in request) return;
    batch(() => {
      details.storedSelection.value = selected;
      drafts.updateOptions(threadId.peek(), { selection: undefined });
    });
  }

  const lastPage = computed(() => rendered.value.messages);
  const result = computed(() => rendered.value.result);
  return {
    threadId,
    phase,
    pending,
    loadError,
    actionError,
    agentListing,
    selection,
    isRunning,
    startedRunCount,
    result,
    versions: details.versions,
    files: details.files,
    earlierCount: details.earlierCount,
    messages: computed(() => details.earlierMessages.value.concat(lastPage.value)),
    partialText: computed(() => rendered.value.partial?.text),
    approvals: computed(() => rendered.value.approvals),
    wait: computed(() => rendered.value.wait),
    hasOutcomeNotice: computed(() =>
      result.value !== null && (result.value.status !== "completed" || !!result.value.reason)
    ),
    load,
    close,
    ensureThread,
    startRun,
    loadEarlier: details.loadEarlier,
    refreshFiles: details.refreshFiles,
    deleteFile: details.deleteFile,
    select: (selected: Required<AgentSelection>) =>
      drafts.updateOptions(threadId.peek(), { selection: selected }),
    /** With `editedId`, replaces that message of the user's and everything after it. */
    sendMessage: (message: string, attachments: ThreadFile[], editedId?: string) =>
      startSelectedRun({
        message,
        attachments: attachments.map(({ path }) => path),
        from_message_id: editedId,
      }, attachments),
    /** Answers the user's last message again. */
    retry: () => startSelectedRun({ retry: true }),
    /** The thread is loaded again after a failure too, whose cause may be a change in another tab. */
    restoreVersion: (versionId: string) =>
      gateway.send("POST", getApiPath(`/versions/${versionId}/restore`)).finally(load),
    cancelRun: () => gateway.send("POST", getApiPath("/cancel")),
    answerApproval: (approvalId: string, approved: boolean) =>
      gateway.send("POST", getApiPath(`/approvals/${encodeURIComponent(approvalId)}`), { approved }),
  };
}

export type Conversation = ReturnType<typeof createConversation>;
