/**
 * The agent loop. A message enters the transcript after its hooks have run, and is published when no hook that could
 * rewrite it remains. A message on which a hook stops or fails is never stored or shown.
 */
import { MIB } from "../../lib/units.ts";
import type { RunResult } from "../../protocol/http/threads.ts";
import type { HumanMessage, Message } from "../../sdk/types/messages.ts";
import { sumSizes } from "../context/budget.ts";
import { applyModelCapacity, compactMessages } from "../context/request_fitting.ts";
import { type ModelStep, runModelStep } from "./model_step.ts";
import { getUnansweredCalls, pairToolCalls } from "./pairing.ts";
import { EMPTY_ANSWER_RESULT, RunLimitError } from "./run_limits.ts";
import { applyHooks } from "./state_hooks.ts";
import { runTools } from "./tool_round.ts";
import type { RunContext } from "./types.ts";
import { isWithheld } from "./visibility.ts";

/** The most that one run may add to its thread. A run keeps its messages in memory, even those that it summarizes. */
const MAX_GROWTH_BYTES = 16 * MIB;
/** Runs that fail or are cancelled store their message but no compaction. Beyond this size, it is stored regardless. */
const MAX_UNSUMMARIZED_BYTES = 16 * MIB;

const measureMessages = ({ transcript }: RunContext, messages: Message[]) =>
  sumSizes(
    messages,
    (message) => transcript.getMessageBytes(message) + transcript.getReasoningBytes(message),
  );

function acceptMessages(run: RunContext, messages: Message[]): void {
  run.transcript.messages = messages;
  if (!isWithheld("transcript", run.hooks.hasHook)) run.journal.publishTranscript();
}

async function runToolRound(run: RunContext, isResumed = false): Promise<Message[]> {
  let { messages } = run.transcript;
  for await (messages of runTools(run, isResumed)) {
    if (!isWithheld("toolResult", run.hooks.hasHook)) acceptMessages(run, messages);
  }
  return messages;
}

/** Runs one model call and its hooks. */
async function runTurn(run: RunContext, messages: Message[], maxBytes: number): Promise<ModelStep> {
  let input = await applyHooks(run, "beforeModel", messages);
  if (measureMessages(run, input) > maxBytes) {
    throw new RunLimitError(
      "size_limit",
      `This run has added ${MAX_GROWTH_BYTES / MIB} MiB to the thread. Send a message to go on.`,
    );
  }
  if (run.task.steps === 0 && measureMessages(run, input) > MAX_UNSUMMARIZED_BYTES) {
    applyModelCapacity(run);
    input = await compactMessages(run, { instructions: "", messages: input, tools: [] });
  }
  const isInputWithheld = isWithheld("modelInput", run.hooks.hasHook);
  const hasWithheldResults = isInputWithheld && run.task.steps > 0;
  if (!isInputWithheld) acceptMessages(run, input);
  // The user's message is stored even if the model call fails.
  else if (!hasWithheldResults) run.transcript.messages = input;
  run.journal.announceRun();

  const step = await runModelStep(run, input).catch(async (error) => {
    if (hasWithheldResults) acceptMessages(run, await applyHooks(run, "afterModel", input));
    throw error;
  });
  run.transcript.messages = await applyHooks(run, "afterModel", [...step.input, step.message]);
  return step;
}

/** Answers `userMessage`, or resumes a paused run without one. Throws unless the model finishes its answer. */
export async function runAgentLoop(
  run: RunContext,
  userMessage?: HumanMessage,
): Promise<RunResult | undefined> {
  const { transcript, journal, hooks } = run;
  // Otherwise the first write announces the run, with the title that it derives.
  if (!userMessage || isWithheld("userMessage", hooks.hasHook)) journal.announceRun();
  let messages = userMessage
    ? await applyHooks(run, "beforeAgent", [...pairToolCalls(transcript.messages), userMessage])
    : await runToolRound(run, true);
  const maxBytes = measureMessages(run, messages) + MAX_GROWTH_BYTES;
  while (true) {
    const { truncation, isEmpty } = await runTurn(run, messages, maxBytes);
    if (!getUnansweredCalls(transcript.messages)) {
      if (truncation) throw new RunLimitError(truncation.reason, truncation.detail);
      // The final answer is published with the run's last write.
      return isEmpty && !transcript.messages.at(-1)?.content.trim() ? EMPTY_ANSWER_RESULT : undefined;
    }
    // Writes overlap the model's latency, but are never more than one step behind the tools' side effects.
    await journal.flushWrites();
    acceptMessages(run, transcript.messages);
    messages = await runToolRound(run);
  }
}

/** Prepares the transcript for the last write, whatever the run's result. */
export async function finalizeRun(run: RunContext): Promise<void> {
  const { transcript } = run;
  const messages = pairToolCalls(transcript.messages);
  // This value remains if `afterAgent` stops or fails.
  transcript.messages = isWithheld("transcript", run.hooks.hasHook)
    ? pairToolCalls(transcript.stored)
    : messages;
  transcript.messages = await applyHooks(run, "afterAgent", messages);
}
