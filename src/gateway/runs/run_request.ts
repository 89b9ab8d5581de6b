/** Resolves a run request against its thread: the agent and model, the user's message, and the turn that it replaces. */
import { createHash } from "node:crypto";
import type { RunRequest } from "../../protocol/http/threads.ts";
import type { HumanMessage, ThreadFile } from "../../sdk/types/messages.ts";
import type { Database } from "../../storage/database.ts";
import { findUserTurn, type UserTurn } from "../../storage/threads/message_index.ts";
import { readMessages, type StoredThread } from "../../storage/threads/threads.ts";
import type { ThreadFiles } from "../files/thread_files.ts";
import { createCallId, parseArguments } from "../models/tool_calls.ts";
import type { Task } from "./types.ts";

export type InputRejection = "no_message" | "nothing_to_retry" | "no_attachment";

export interface RunInput extends Pick<Task, "agent" | "model" | "picked"> {
  userMessage: HumanMessage;
  replacedTurn?: UserTurn;
}

/** Formatted as a UUID. It depends on the thread, so that no client can choose the ID of another user's run. */
export function deriveRunId(threadId: string, idempotencyKey: string): string {
  return createHash("sha256").update(`${threadId} ${idempotencyKey}`).digest("hex")
    .replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

/** A run's message has the run's ID, which identifies the run after its outcome has been evicted. */
export async function hasStartedRun(db: Database, thread: StoredThread, runId: string): Promise<boolean> {
  return thread.runId === runId || thread.archivedResults.some(({ run_id }) => run_id === runId) ||
    await findUserTurn(db, thread.id, runId) !== undefined;
}

/** A thread keeps its agent and model until a request changes them. Another agent brings its own model. */
function selectAgent(thread: StoredThread, request: { agent?: string; model?: string | null }) {
  const { agent = thread.agent, model = agent === thread.agent ? thread.model : null } = request;
  return { agent, model: model ?? undefined };
}

/** The tool picker calls the tools of the default agent. */
function createPickerInput(userMessage: HumanMessage, name: string, argsJson: string): RunInput {
  return {
    agent: "default",
    picked: { id: createCallId(), name, args: parseArguments(argsJson) },
    userMessage,
  };
}

async function findAttachments(files: ThreadFiles, paths: string[]): Promise<ThreadFile[] | undefined> {
  if (paths.length === 0) return [];
  const filesByPath = new Map((await files.listFiles()).map((file) => [file.path, file]));
  const attachments = [...new Set(paths)].map((path) => filesByPath.get(path));
  return attachments.every((file) => file !== undefined) ? attachments : undefined;
}

async function readUserTurn(db: Database, threadId: string, messageId?: string) {
  const turn = await findUserTurn(db, threadId, messageId);
  const [message] = turn ? await readMessages(db, threadId, turn.seq, turn.seq + 1) : [];
  return message?.type === "human" ? { turn, message } : undefined;
}

export async function resolveRunInput(
  { db, files }: { db: Database; files: ThreadFiles },
  thread: StoredThread,
  request: RunRequest,
  runId: string,
): Promise<RunInput | InputRejection> {
  if ("tool" in request) {
    const { name, args } = request.tool;
    const json = JSON.stringify(args);
    return createPickerInput(
      { id: runId, type: "human", content: `/tool ${name} ${json}`, direct_call: true },
      name,
      json,
    );
  }
  if ("retry" in request) {
    const last = await readUserTurn(db, thread.id);
    if (!last) return "nothing_to_retry";
    const { excerpt_bytes: _, ...userMessage } = last.message;
    const [, name = "", json = ""] = /^\/tool (\S+) (.*)$/s.exec(userMessage.content) ?? [];
    const input = userMessage.direct_call
      ? createPickerInput(userMessage, name, json)
      : selectAgent(thread, request);
    return { ...input, userMessage, replacedTurn: last.turn };
  }
  const { from_message_id: editedId, attachments: paths, message: content } = request;
  const edited = editedId === undefined ? undefined : await readUserTurn(db, thread.id, editedId);
  if (editedId !== undefined && !edited) return "no_message";
  const attachments = paths ? await findAttachments(files, paths) : edited?.message.attachments ?? [];
  if (!attachments) return "no_attachment";
  return {
    ...selectAgent(thread, request),
    userMessage: { id: runId, type: "human", content, ...attachments.length > 0 && { attachments } },
    replacedTurn: edited?.turn,
  };
}
