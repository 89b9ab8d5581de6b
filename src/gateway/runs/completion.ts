/** The one call to a run's model, for its steps and for its summaries. */
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import type { CompletionRequest } from "../models/model_client.ts";
import type { Reply } from "../models/reply.ts";
import { getRunModel } from "./model_selection.ts";
import type { RunContext } from "./types.ts";

/** `request` must have passed every hook. */
export async function requestCompletion(
  run: RunContext,
  request: ModelRequest,
  signal: AbortSignal,
  { onText, images }: Pick<CompletionRequest, "onText" | "images"> = {},
): Promise<Reply> {
  const availableTools = run.toolDispatcher.listTools(run.task.agent, run.callContext.principal);
  return await run.getModelClient(getRunModel(run))({
    request,
    signal,
    getReasoning: (message) =>
      message.excerpt_bytes === undefined ? run.transcript.getReasoning(message) : undefined,
    onToolRejected: (tool, reason) =>
      run.log.warn("the model's provider rejected a tool, which is omitted until its definition changes", {
        tool,
        plugin: availableTools.find(({ name }) => name === tool)?.plugin,
        provider_said: reason,
      }),
    onText,
    images,
    onRetry: ({ kind }, delayMs) =>
      run.journal.emitModelWait({
        reason: kind === "rate_limited" ? kind : "unavailable",
        retry_at: new Date(Date.now() + delayMs).toISOString(),
      }),
  });
}
