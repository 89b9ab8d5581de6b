/** Fits a step's request into the model's context: by compaction before its hooks, and by excerpts after them. */
import type { Message } from "../../sdk/types/messages.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import { getJsonBytes } from "../middleware/message_batches.ts";
import { findModel } from "../runs/model_selection.ts";
import { pairToolCalls } from "../runs/pairing.ts";
import { applyHooks } from "../runs/state_hooks.ts";
import type { RunContext } from "../runs/types.ts";
import type { ToolDefinition } from "../tools/tool_search.ts";
import { getAttachments, IMAGE_ESTIMATE_BYTES, isImage, loadImages } from "./attachments.ts";
import { getMessagesBudget, getModelCapacity, MAX_REQUEST_BYTES, sumSizes } from "./budget.ts";
import { compactWindow } from "./compaction.ts";
import { openContextFiles } from "./context_files.ts";
import { getSentBytes, limitMessages, renderExcerpts } from "./excerpts.ts";
import { getWindowStart, isSummary } from "./segments.ts";
import { summarizeMessages } from "./summary.ts";
import { selectTools } from "./tool_loading.ts";

/** Compaction starts at this share of the space for messages. The rest is for what hooks add. */
const COMPACTION_SHARE = 0.9;

/** Lowers `run.capacity` to that of the run's model, which a reload can change. */
export function applyModelCapacity(run: RunContext): void {
  run.capacity = Math.min(run.capacity, getModelCapacity(findModel(run.registry.catalog, run.task)));
}

function selectRunTools(run: RunContext, tools: ToolDefinition[], window: Message[]): ToolDefinition[] {
  const builtIns = run.toolDispatcher.listTools(run.task.agent, run.callContext.principal).filter((
    { plugin },
  ) => plugin === null);
  return selectTools(tools, (name) => builtIns.some((tool) => tool.name === name), window, run.capacity);
}

/** Returns the run's `messages`, compacted if their last segment does not fit in a request. */
export async function compactMessages(
  run: RunContext,
  { instructions, messages, tools }: ModelRequest,
): Promise<Message[]> {
  const { capacity } = run;
  const start = getWindowStart(messages);
  const window = messages.slice(start);
  // The tool picker calls no model, so only the limit of a hook's frame applies.
  const budget = run.task.picked ? MAX_REQUEST_BYTES : COMPACTION_SHARE *
    getMessagesBudget(capacity, { instructions, tools: selectRunTools(run, tools, window) });
  const compacted = await compactWindow(
    run.transcript,
    window,
    budget,
    (summarized, maxBytes) => summarizeMessages(run, summarized, maxBytes),
  );
  messages = messages.slice(0, start).concat(compacted);
  if (getWindowStart(compacted) === 0) return messages;
  // A new summary is input to the model like any other message.
  messages = await applyHooks(run, "beforeModel", messages);
  // The summary request may have overflowed, and so lowered the capacity.
  return run.capacity < capacity ? await compactMessages(run, { instructions, messages, tools }) : messages;
}

/**
 * Returns what is sent for `request`, which the hooks made of the segment `window`, and its estimated size.
 * Excerpts are cut only now, so that no hook misses a secret because it was cut in two or moved to a file.
 */
export async function fitRequest(run: RunContext, request: ModelRequest, window: Message[]) {
  const { transcript } = run;
  const { instructions } = request;
  const tools = selectRunTools(run, request.tools, window);
  run.searchableTools = tools === request.tools ? undefined : request.tools;

  // Validation removes these two fields from what a hook returns.
  const markedById = new Map(
    window.filter((each) => each.excerpt_bytes !== undefined || isSummary(each)).map((
      each,
    ) => [each.id, each]),
  );
  const restored = pairToolCalls(request.messages).map((message) => {
    const marked = markedById.get(message.id);
    if (!marked) return message;
    // As a visible message, a summary takes part in the alternation of roles that some providers require.
    return { ...message, excerpt_bytes: marked.excerpt_bytes, hidden: message.hidden && !isSummary(marked) };
  });
  const limited = limitMessages(
    transcript,
    restored,
    getMessagesBudget(run.capacity, { instructions, tools }),
  );
  const messages = await renderExcerpts(limited, openContextFiles(run.db, run.callContext.threadId!));
  const attachedCount = messages.flatMap(getAttachments).filter(isImage).length;
  const images = attachedCount > 0 && findModel(run.registry.catalog, run.task)?.images
    ? await loadImages(run.callContext.files!, messages, run.capacity)
    : new Map<string, string>();
  const bytes = getJsonBytes([instructions, tools]) +
    sumSizes(limited, (each) => getSentBytes(transcript, each)) -
    (attachedCount - images.size) * IMAGE_ESTIMATE_BYTES;
  return { request: { instructions, messages, tools }, images, bytes };
}
