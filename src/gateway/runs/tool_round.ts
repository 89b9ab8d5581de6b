/** Runs the tool calls of one reply, concurrently. */
import { isDeepStrictEqual } from "node:util";
import { toToolErrorText } from "../../protocol/failure_text.ts";
import { DENIED_MESSAGE } from "../../protocol/http/threads.ts";
import type { Message, ThreadFile, ToolCall } from "../../sdk/types/messages.ts";
import type { ToolResult } from "../../sdk/types/middleware.ts";
import { recordArtifacts } from "../files/call_files.ts";
import { isMalformed } from "../models/tool_calls.ts";
import { type CallResult, createResultMessage, getUnansweredCalls } from "./pairing.ts";
import type { RunContext } from "./types.ts";

const SERVER_STOPPED_MESSAGE = "The server stopped during this call. It may or may not have finished.";

const createErrorResult = (content: string): ToolResult => ({ content, isError: true });

/** Each of `approvedCalls` was approved before the run was resumed, and permits one identical call. */
async function callTool(
  run: RunContext,
  call: ToolCall,
  approvedCalls: ToolCall[] = [],
): Promise<CallResult> {
  const { task, callContext } = run;
  function requestApproval(rewrittenCall: ToolCall, signal = callContext.signal): Promise<boolean> {
    const index = approvedCalls.findIndex((other) => isDeepStrictEqual(other, rewrittenCall));
    if (index < 0) return run.approvals.requestApproval(call.id, rewrittenCall, signal);
    approvedCalls.splice(index, 1);
    return Promise.resolve(true);
  }
  const artifacts: ThreadFile[] = [];
  const result = await run.toolDispatcher.callTool(call, {
    ...callContext,
    files: recordArtifacts(callContext.files!, artifacts),
    agent: task.agent,
    via: "agent",
    approve: task.approve ?? requestApproval,
    tokenId: task.tokenId,
    searchableTools: run.searchableTools,
  });
  return artifacts.length > 0 ? { ...result, files: [...artifacts] } : result;
}

async function startCall(run: RunContext, call: ToolCall): Promise<CallResult> {
  return isMalformed(call)
    ? createErrorResult(toToolErrorText({ kind: "not_object" }))
    : await callTool(run, call);
}

/** The hook invocations that wrapped a paused call have ended, so an approved call runs through middleware again. */
async function resumeCall(run: RunContext, call: ToolCall): Promise<CallResult> {
  const { signal, requestId, principal, threadId } = run.callContext;
  const decisions = await run.approvals.waitForResumedDecisions(call.id, signal);
  if (!decisions) return { ...createErrorResult(SERVER_STOPPED_MESSAGE), outcome: "interrupted" };
  const approvedCalls = decisions.filter(({ approved }) => approved).map(({ call }) => call);
  if (approvedCalls.length > 0 || signal.aborted) return await callTool(run, call, approvedCalls);
  // The call is not passed to the dispatcher, which would run a tool that no longer needs approval.
  const logFields = { request_id: requestId, user_id: principal.userId, thread_id: threadId };
  run.log.info("tool denied", {
    ...logFields,
    tool: decisions[0]!.call.name,
    via: "agent",
    outcome: "denied",
  });
  return { ...createErrorResult(DENIED_MESSAGE), outcome: "denied" };
}

/** Runs the transcript's unanswered calls. Yields the messages after each result, in call order. */
export async function* runTools(run: RunContext, isResumed: boolean): AsyncGenerator<Message[]> {
  let { messages } = run.transcript;
  const pending = (getUnansweredCalls(messages) ?? []).map(async (call) => {
    const result = run.toolResults.get(call.id) ?? await (isResumed ? resumeCall : startCall)(run, call);
    run.toolResults.set(call.id, result);
    // Another call of the round waits for approval, so this result is stored in the pause to survive a restart.
    if (run.approvals.getPendingCallIds().length > 0) run.journal.saveChange({});
    return createResultMessage(crypto.randomUUID(), call, result);
  });
  for (const result of pending) yield messages = [...messages, await result];
  run.toolResults.clear();
}
