/** Enforces budgets and records usage. Every model request of a run passes through here, a hook's and a summary's too. */
import { getByteLength } from "../../lib/text/length.ts";
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { StepUsage } from "../../sdk/types/messages.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import { BYTES_PER_TOKEN, sumSizes } from "../context/budget.ts";
import { checkBudget, findTokenLimit } from "../events/budgets.ts";
import { getJsonBytes } from "../middleware/message_batches.ts";
import type { CompletionRequest, ModelClient } from "../models/model_client.ts";
import type { Reply } from "../models/reply.ts";
import type { TokenUsage } from "../models/usage.ts";
import type { CallContext } from "../plugins/catalog.ts";
import { addUsage } from "../telemetry/event_metrics.ts";
import { RunLimitError } from "./run_limits.ts";
import type { RunServices } from "./types.ts";

const TOKENS_PER_PRICE_UNIT = 1_000_000;

function toStepUsage({ key, price }: ModelConfig, usage: TokenUsage): StepUsage {
  const { inputTokens, cachedTokens, outputTokens } = usage;
  const tokens = { input_tokens: inputTokens, cached_tokens: cachedTokens, output_tokens: outputTokens };
  if (!price) return { model: key, ...tokens };
  const cost = (inputTokens - cachedTokens) * price.input + cachedTokens * price.cached +
    outputTokens * price.output;
  return { model: key, ...tokens, cost: cost / TOKENS_PER_PRICE_UNIT };
}

function estimateUsage(request: ModelRequest, outputBytes: number): TokenUsage {
  return {
    inputTokens: Math.ceil(getJsonBytes(request) / BYTES_PER_TOKEN),
    cachedTokens: 0,
    outputTokens: Math.ceil(outputBytes / BYTES_PER_TOKEN),
  };
}

const measureReply = ({ content, calls }: Reply) =>
  getByteLength(content) + sumSizes(calls, ({ name, args }) => getJsonBytes([name, args]));

export function createUsageRecorder(services: RunServices, context: CallContext) {
  const { getModelClient, events, registry } = services;
  let stepUsage: StepUsage | undefined;

  async function recordUsage(model: ModelConfig, tokens: TokenUsage, isEstimated: boolean): Promise<void> {
    const usage = toStepUsage(model, tokens);
    // A message has only the usage that its provider reported.
    if (!isEstimated) stepUsage = addUsage(stepUsage, usage);
    events.emit({
      type: "model.usage",
      userId: context.principal.userId,
      target: model.key,
      detail: isEstimated ? "estimated" : undefined,
      via: "agent",
      requestId: context.requestId,
      threadId: context.threadId,
      modelName: model.name,
      usage,
      isEstimated,
    });
    // The user's next request, on any replica, is checked against a total that includes this one.
    if (findTokenLimit(registry.catalog.budgets, context.principal) !== undefined) await events.flush();
  }

  async function requestWithinBudget(model: ModelConfig, completion: CompletionRequest): Promise<Reply> {
    const budgetError = await checkBudget(services, context);
    if (budgetError) throw new RunLimitError("budget_exceeded", budgetError.message);
    const { request, signal, onText } = completion;
    signal.throwIfAborted();
    let streamedBytes = 0;
    const countText = onText && ((text: string) => {
      streamedBytes += getByteLength(text);
      onText(text);
    });
    const reply = await getModelClient(model)({ ...completion, onText: countText }).catch(async (error) => {
      // The provider charges for an interrupted request, and cancelling must not bypass a budget.
      if (streamedBytes > 0 || signal.aborted) {
        await recordUsage(model, estimateUsage(request, streamedBytes), true);
      }
      throw error;
    });
    await recordUsage(model, reply.usage ?? estimateUsage(request, measureReply(reply)), !reply.usage);
    return reply;
  }

  return {
    getModelClient: (model: ModelConfig): ModelClient => (completion) =>
      requestWithinBudget(model, completion),
    /** Returns the sum of the requests since the previous call, as the field to add to the step's message. */
    takeStepUsage(): { usage?: StepUsage } {
      const usage = stepUsage;
      stepUsage = undefined;
      return usage ? { usage } : {};
    },
  };
}
