/** The current thread of the chat, and its current run. */
import { applyRunEvent, INITIAL_RUN_STATE, type RunState } from "../../protocol/http/run_state.ts";
import type { RunEvent, RunRequest, Thread } from "../../protocol/http/threads.ts";
import { findInexactNumber } from "../../lib/json/inexact_number.ts";
import { isObject } from "../../lib/json/parse.ts";
import type { ApiClient } from "./api.ts";

export type Conversation = ReturnType<typeof createConversation>;

interface RunSelection {
  agent?: string;
  model?: string;
}

function parseRunRequest(line: string, selection: RunSelection): RunRequest {
  const [, name, json] = line.match(/^\/tool\s+(\S+)\s*(.*)$/s) ?? [];
  if (name === undefined) return { message: line, ...selection };
  let args: unknown;
  try {
    args = JSON.parse(json || "{}");
  } catch {
    // Reported below, like any other value that is not an object.
  }
  if (!isObject(args)) {
    throw new Error(`A tool's arguments must be a JSON object, as in: /tool ${name} {"key": "value"}`);
  }
  const inexactNumber = findInexactNumber(json ?? "");
  if (inexactNumber) {
    throw new Error(`The number ${inexactNumber} would be rounded. Shorten it, or quote it as a string.`);
  }
  return { tool: { name, args } };
}

export function createConversation(api: ApiClient, selection: RunSelection) {
  let threadPath: string | undefined;
  /** Settles once the gateway has accepted the run, which cannot be cancelled before that. */
  let started: Promise<unknown> | undefined;

  async function startRun(request: RunRequest): Promise<AsyncIterable<RunEvent>> {
    threadPath ??= `/api/threads/${(await api.post<Thread>("/api/threads")).thread_id}`;
    return await api.startRun(`${threadPath}/runs`, request);
  }

  return {
    /** Runs a message, or `/tool NAME {arguments}`. Calls `onState` after each event but the last. */
    async runLine(line: string, onState?: (state: RunState) => void) {
      const starting = startRun(parseRunRequest(line, selection));
      started = starting;
      try {
        let state = INITIAL_RUN_STATE;
        for await (const event of await starting) {
          state = applyRunEvent(state, event);
          if (state.result) return { ...state, result: state.result };
          onState?.(state);
        }
        throw new Error("The connection to the gateway was lost.");
      } finally {
        started = undefined;
      }
    },
    /** The IDs of the summaries that the user has been told about. */
    reportedSummaryIds: new Set<string>(),
    isRunning: () => started !== undefined,
    // If it fails, so does the run's stream, which reports it.
    cancelRun: async () => void await started?.then(() => api.post(`${threadPath}/cancel`)).catch(() => {}),
    answerApproval: (id: string, approved: boolean) =>
      api.post(`${threadPath}/approvals/${id}`, { approved }),
    /** The next line starts a new thread. */
    resetThread: () => threadPath = undefined,
  };
}
