/** Providers reject a conversation unless each tool call is followed by exactly one result. */
import type { AiMessage, Message, ThreadFile, ToolCall, ToolMessage } from "../../sdk/types/messages.ts";
import { reserveCallId } from "../models/tool_calls.ts";
import type { DispatchResult } from "../tools/types.ts";

/** A tool's result, and the artifacts that its call stored. Stored as JSON in a pause. */
export type CallResult = DispatchResult & { files?: ThreadFile[] };

const PLACEHOLDER_RESULT: CallResult = {
  content: "No result was recorded for this call. It may or may not have run.",
  isError: true,
  outcome: "interrupted",
};

export function createResultMessage(
  id: string,
  call: ToolCall,
  { content, isError, outcome, connection, files }: CallResult,
): ToolMessage {
  return {
    id,
    type: "tool",
    content,
    tool_call_id: call.id,
    name: call.name,
    is_error: isError,
    ...outcome && { outcome },
    ...connection && { connection },
    ...files && { files },
  };
}

/** The results between `start` and the next AI message, by the id of their call. */
function groupResultsByCallId(messages: Message[], start: number): Map<string, ToolMessage[]> {
  let end = start;
  while (end < messages.length && messages[end]!.type !== "ai") end++;
  const results = messages.slice(start, end).filter((message) => message.type === "tool");
  return Map.groupBy(results, (result) => result.tool_call_id);
}

function pairMessageCalls(
  message: AiMessage,
  results: Map<string, ToolMessage[]>,
  usedIds: Set<string>,
  addsPlaceholders: boolean,
) {
  const resultMessages: ToolMessage[] = [];
  const calls = message.tool_calls!.map((originalCall, index) => {
    const id = reserveCallId(originalCall.id, usedIds);
    const call = id === originalCall.id ? originalCall : { ...originalCall, id };
    const result = results.get(originalCall.id)?.shift();
    if (result) resultMessages.push(call === originalCall ? result : { ...result, tool_call_id: id });
    // A placeholder's ID is deterministic, so a reader of the thread and the next run compute the same one.
    else if (addsPlaceholders) {
      resultMessages.push(
        createResultMessage(`${message.id.slice(0, 100)}:${index}`, call, PLACEHOLDER_RESULT),
      );
    }
    return call;
  });
  const isSame = calls.every((call, index) => call === message.tool_calls![index]);
  return [isSame ? message : { ...message, tool_calls: calls }, ...resultMessages];
}

/**
 * Gives every call a unique ID and one result directly after its message, and drops results without a call.
 * Messages that need no change keep their identity. With `leaveOpen`, the calls that end the list may lack results.
 */
export function pairToolCalls(messages: Message[], leaveOpen = false): Message[] {
  const openIndex = leaveOpen ? messages.findLastIndex((message) => message.type !== "tool") : -1;
  const usedIds = new Set<string>();
  const paired: Message[] = [];
  messages.forEach((message, index) => {
    if (message.type === "ai" && message.tool_calls?.length) {
      paired.push(
        ...pairMessageCalls(message, groupResultsByCallId(messages, index + 1), usedIds, index !== openIndex),
      );
    } else if (message.type !== "tool") paired.push(message);
  });
  const isUnchanged = paired.length === messages.length &&
    paired.every((message, index) => message === messages[index]);
  return isUnchanged ? messages : paired;
}

/** The unanswered calls at the end of a paired list, or `undefined` if it does not end in a round of calls. */
export function getUnansweredCalls(messages: Message[]): ToolCall[] | undefined {
  const index = messages.findLastIndex((message) => message.type !== "tool");
  const last = messages[index];
  if (last?.type !== "ai" || !last.tool_calls?.length) return;
  const results = groupResultsByCallId(messages, index + 1);
  return last.tool_calls.filter((call) => !results.has(call.id));
}
