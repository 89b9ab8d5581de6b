/** Gets the next AI message of a run: through the request hooks, from the model or the tool picker. */
import type { AiMessage, Message, ToolCall } from "../../sdk/types/messages.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import { checkRunAccess } from "../authorization/run_access.ts";
import { applyModelCapacity, compactMessages, fitRequest } from "../context/request_fitting.ts";
import { getWindowStart } from "../context/segments.ts";
import { appendSkillList } from "../files/skills.ts";
import { ModelFailure } from "../models/failures.ts";
import type { Reply } from "../models/reply.ts";
import type { CallContext } from "../plugins/catalog.ts";
import { requestCompletion } from "./completion.ts";
import { isWithheld } from "./visibility.ts";
import { type RunContext, RunEndError } from "./types.ts";

const PICKER_STEPS = 2;
/** A request that overflows is not repeated if it was at least this share of the previous one. */
const MIN_SHRINK_RATIO = 0.95;

export interface ModelStep {
  /** The messages before `message`, after any compaction. A step that fails leaves the thread uncompacted. */
  input: Message[];
  message: AiMessage;
  truncation?: Reply["truncation"];
  /** The model's reply has no text. */
  isEmpty: boolean;
}

function createAiMessage(id: string, content: string, calls: ToolCall[] = []): AiMessage {
  return { id, type: "ai", content, ...(calls.length > 0 && { tool_calls: calls }) };
}

/** The first step makes the `picked` call. The second answers with its result, as hooks have rewritten it. */
function createPickerReply(picked: ToolCall, isFirst: boolean, messages: Message[]): Reply {
  if (isFirst) return { content: "", calls: [picked] };
  const result = messages.findLast((message) =>
    message.type === "tool" && message.tool_call_id === picked.id
  );
  return { content: result?.content ?? "", calls: [] };
}

/** Finds the reply from which a wrap hook derived `answer`, because the hook may call the model several times. */
function findSourceReply(answer: AiMessage, replies: Reply[]): Reply | undefined {
  const callId = answer.tool_calls?.[0]?.id;
  return replies.findLast(({ calls, content }) =>
    callId ? calls.some(({ id }) => id === callId) : content === answer.content
  ) ?? replies.at(-1);
}

export async function runModelStep(run: RunContext, messages: Message[]): Promise<ModelStep> {
  const { task, hooks, transcript, callContext } = run;
  callContext.signal.throwIfAborted();
  const agent = run.registry.catalog.agents[task.agent];
  if (!agent) {
    throw new RunEndError("failed", `The agent "${task.agent}" is no longer configured.`, "not_configured");
  }
  const accessError = checkRunAccess(run);
  if (accessError) throw accessError;
  if (task.steps >= (task.picked ? PICKER_STEPS : agent.maxSteps)) {
    const detail =
      `Stopped after ${task.steps} steps. Send a message to go on, or raise the agent's max_steps.`;
    throw new RunEndError("max_steps", detail, "max_steps");
  }
  task.steps++;

  const id = crypto.randomUUID();
  const availableTools = run.toolDispatcher.listTools(task.agent, callContext.principal);
  const isTextWithheld = isWithheld("providerText", hooks.hasHook);
  const replies: Reply[] = [];
  let streamedText = "";
  /** The size of the last request, if the provider reported that it overflows the context. */
  let overflowBytes: number | undefined;

  function streamText(text: string): void {
    streamedText += text;
    run.journal.emitDelta(id, text);
  }

  async function requestReply(request: ModelRequest, signal: AbortSignal): Promise<Reply> {
    if (task.picked) return createPickerReply(task.picked, task.steps === 1, request.messages);
    const fitted = await fitRequest(run, request, messages.slice(getWindowStart(messages)));
    overflowBytes = undefined;
    try {
      return await requestCompletion(run, fitted.request, signal, {
        images: fitted.images,
        onText: isTextWithheld ? undefined : streamText,
      });
    } catch (error) {
      if (error instanceof ModelFailure && error.kind === "context_overflow") overflowBytes = fitted.bytes;
      throw error;
    }
  }

  async function callModel(
    request: ModelRequest,
    { signal = callContext.signal }: CallContext,
  ): Promise<AiMessage> {
    const reply = await requestReply(request, signal);
    replies.push(reply);
    return createAiMessage(id, reply.content, reply.calls);
  }

  async function requestAnswer({ instructions, tools }: Omit<ModelRequest, "messages">): Promise<AiMessage> {
    instructions = appendSkillList(instructions, run.registry.catalog.skills, availableTools, run.capacity);
    messages = await compactMessages(run, { instructions, messages, tools });
    const request = { instructions, messages: messages.slice(getWindowStart(messages)), tools };
    const transformed = task.picked ? request : await hooks.transformRequest(request, callContext);
    return await hooks.wrapModelCall(transformed, callContext, callModel);
  }

  /** Halves the capacity after each overflow, even one that a hook caught, while that shortens the request. */
  async function requestWithinContext(fields: Omit<ModelRequest, "messages">): Promise<AiMessage> {
    applyModelCapacity(run);
    for (let previousBytes = Infinity;;) {
      overflowBytes = undefined;
      const answer = requestAnswer(fields);
      await Promise.allSettled([answer]);
      const bytes = overflowBytes ?? Infinity;
      if (bytes >= previousBytes * MIN_SHRINK_RATIO || streamedText !== "") return await answer;
      previousBytes = bytes;
      run.capacity = Math.min(run.capacity, bytes) / 2;
    }
  }

  try {
    const tools = availableTools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchema,
    }));
    const answer = await requestWithinContext({ instructions: agent.instructions, tools });
    const message: AiMessage = { ...answer, id, ...run.takeStepUsage() };
    // A hook may have given the call another id, or masked its arguments.
    task.picked &&= message.tool_calls?.[0] ?? task.picked;
    const source = findSourceReply(message, replies);
    transcript.setReasoning(message, source?.reasoning);
    if (source?.truncation) message.incomplete = true;
    const isEmpty = !task.picked && source?.content.trim() === "";
    return { input: messages, message, truncation: source?.truncation, isEmpty };
  } catch (error) {
    // Text that was already streamed is stored.
    if (streamedText !== "") {
      transcript.messages = [...messages, { ...createAiMessage(id, streamedText), incomplete: true }];
    }
    if (!(error instanceof ModelFailure)) throw error;
    const { message, providerMessage } = error;
    run.log.warn("model request failed", {
      request_id: callContext.requestId,
      error: message,
      provider_said: providerMessage,
    });
    throw new RunEndError(
      "failed",
      providerMessage && !isTextWithheld ? `${message} The provider said: ${providerMessage}` : message,
      `model_${error.kind}`,
    );
  }
}
