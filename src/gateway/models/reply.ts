/** Collects a provider's stream into one reply. */
import type { LanguageModelV4FinishReason } from "@ai-sdk/provider";
import { createThinkBlockSplitter } from "../../lib/text/think_blocks.ts";
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { Message, ToolCall } from "../../sdk/types/messages.ts";
import { ModelFailure } from "./failures.ts";
import type { ProviderOptions, StreamPart } from "./provider.ts";
import { createReasoningCollector, type Reasoning } from "./reasoning.ts";
import { parseArguments, reserveCallId, UNNAMED_TOOL } from "./tool_calls.ts";
import { type TokenUsage, toTokenUsage } from "./usage.ts";

/** Text, reasoning and arguments together, in UTF-16 units: several times what any model writes in one reply. */
const MAX_REPLY_LENGTH = 2_000_000;
const MAX_CALLS = 128;

export interface Reply {
  content: string;
  calls: ToolCall[];
  reasoning?: Reasoning;
  /** Absent if the provider reports none. */
  usage?: TokenUsage;
  /** Why the provider ended the reply before the model had finished. */
  truncation?: { reason: "output_limit" | "content_filter"; detail: string };
}

interface ReplyListener {
  onText(text: string): void;
  /** Called for model output of any type. Keep-alive events and empty deltas do not count. */
  onProgress(): void;
}

function getTruncation(
  { unified }: LanguageModelV4FinishReason,
  { configPath }: ModelConfig,
): Reply["truncation"] {
  if (unified === "content-filter") {
    return {
      reason: "content_filter",
      detail: "The model's provider stopped the answer with its content filter.",
    };
  }
  if (unified !== "length") return;
  return {
    reason: "output_limit",
    detail:
      `The answer reached the model's output limit. Ask it to go on, or raise ${configPath}.max_output_tokens.`,
  };
}

function assertFinished(reason: LanguageModelV4FinishReason | undefined): asserts reason {
  const { unified = "interrupted", raw } = reason ?? {};
  // The Responses API has no raw reason for a complete reply.
  if (
    unified === "interrupted" || raw === "error" || (!raw && (unified === "other" || unified === "error"))
  ) {
    throw new Error("The stream ended without a successful finish reason.");
  }
  if (unified === "error") throw { message: `The reply ended with the reason ${raw}.` };
}

/** The length of the text or the call in `part`. */
function getContentLength(part: StreamPart): number {
  if (part.type === "tool-input-start") return part.id.length + part.toolName.length;
  return part.type === "text-delta" || part.type === "tool-input-delta" ? part.delta.length : 0;
}

function isProgress(part: StreamPart): boolean {
  if (part.type === "reasoning-fields") return Boolean(part.fields.reasoning);
  // Encrypted reasoning has no deltas.
  if (part.type === "reasoning-end") return part.providerMetadata !== undefined;
  // Hidden thinking has a token estimate and no text.
  return "delta" in part && Boolean(part.delta || part.providerMetadata?.anthropic?.estimatedTokens);
}

/** Rejects with the provider's error if the stream contains one or ends early. */
export async function readReply(
  parts: AsyncIterable<StreamPart>,
  history: Message[],
  config: ModelConfig,
  listener: ReplyListener,
): Promise<Reply> {
  const reasoning = createReasoningCollector(config.name);
  const splitter = createThinkBlockSplitter();
  const callParts: Extract<StreamPart, { type: "tool-call" }>[] = [];
  const lateSignatures = new Map<string, ProviderOptions>();
  let content = "";
  let finishReason: LanguageModelV4FinishReason | undefined;
  let usage: TokenUsage | undefined;
  let textLength = 0;
  let contentLength = 0;
  let bufferedLength = 0;
  let callCount = 0;
  let lastCall = { id: "", hasInput: false };

  function addAnswerText(text: string): void {
    content += text;
    if (text !== "") listener.onText(text);
  }

  for await (const part of parts) {
    if (isProgress(part)) listener.onProgress();
    reasoning.addPart(part, [textLength, callCount]);
    contentLength += getContentLength(part);
    if (part.type === "buffered") bufferedLength += part.length;
    if (Math.max(contentLength + reasoning.getLength(), bufferedLength) > MAX_REPLY_LENGTH) {
      throw new ModelFailure(
        "reply_too_large",
        `The model's reply passed ${MAX_REPLY_LENGTH} characters, and was stopped.`,
      );
    }
    if (part.type === "text-delta") {
      textLength += part.delta.length;
      addAnswerText(splitter.push(part.delta));
    } else if (part.type === "tool-input-start") {
      callCount++;
      lastCall = { id: part.id, hasInput: false };
    } else if (part.type === "tool-input-delta") lastCall.hasInput ||= part.delta !== "";
    else if (part.type === "call-signature") {
      lateSignatures.set(part.id ?? lastCall.id, part.providerMetadata);
    } else if (part.type === "tool-call" && !part.providerExecuted) callParts.push(part);
    else if (part.type === "finish") [finishReason, usage] = [part.finishReason, toTokenUsage(part.usage)];
    if (Math.max(callCount, callParts.length) > MAX_CALLS) {
      throw new ModelFailure(
        "reply_too_large",
        `The model made more than ${MAX_CALLS} tool calls in one reply. None was run.`,
      );
    }
  }
  assertFinished(finishReason);
  addAnswerText(splitter.flush());

  const truncation = getTruncation(finishReason, config);
  const usedIds = new Set(history.flatMap((message) => message.type === "tool" ? message.tool_call_id : []));
  const calls = (finishReason.unified === "content-filter" ? [] : callParts).map((call) => {
    const id = reserveCallId(call.toolCallId, usedIds);
    reasoning.addCallSignature(id, lateSignatures.get(call.toolCallId) ?? call.providerMetadata);
    const isTruncated = truncation !== undefined && call === callParts.at(-1);
    // The SDK substitutes "{}" for arguments that never arrived.
    const input = isTruncated && !lastCall.hasInput ? "" : call.input;
    return { id, name: call.toolName || UNNAMED_TOOL, args: parseArguments(input, isTruncated) };
  });
  return { content, calls, reasoning: reasoning.finish(splitter.reasoning), usage, truncation };
}
