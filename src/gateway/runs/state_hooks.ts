/** Runs a state hook on the part of a run's messages that it must see, in batches that fit in a frame. */
import type { Message } from "../../sdk/types/messages.ts";
import { isSummary, restoreSummary, splitIntoSegments } from "../context/segments.ts";
import { splitIntoBatches } from "../middleware/message_batches.ts";
import { isAfterHook, type StateHookName } from "../middleware/types.ts";
import { pairToolCalls } from "./pairing.ts";
import { type RunContext, RunEndError } from "./types.ts";

async function applyToSegment(run: RunContext, hook: StateHookName, segment: Message[]): Promise<Message[]> {
  const results: Message[][] = [];
  // An empty summary only marks the start of the segment.
  const messages = isSummary(segment[0]) && segment[0].content === "" ? segment.slice(1) : segment;
  for (const batch of splitIntoBatches(messages, run.transcript.getBatchBytes)) {
    const update = await run.hooks.runStateHooks(hook, batch, run.hookContext);
    if (update.stop !== undefined) throw new RunEndError("stopped", update.stop);
    results.push(update.messages);
  }
  return restoreSummary(segment, results.flat());
}

/** Hooks see the last segment. After-hooks also see one that this run summarized before all of it was shown. */
export async function applyHooks(run: RunContext, hook: StateHookName, messages: Message[]) {
  const segments = splitIntoSegments(messages);
  const stored = new Set(segments.length > 1 ? run.transcript.stored : []);
  for (const [index, segment] of segments.entries()) {
    if (index === segments.length - 1 || isAfterHook(hook) && segment.some((each) => !stored.has(each))) {
      segments[index] = await applyToSegment(run, hook, segment);
    }
  }
  return pairToolCalls(segments.flat(), hook === "afterModel");
}
