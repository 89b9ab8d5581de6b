/** One reply from the configured model. A request that fails is retried, or repeated without what was refused. */
import { setTimeout as delay } from "node:timers/promises";
import { type Clock, SYSTEM_CLOCK } from "../../lib/async/clock.ts";
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { AiMessage } from "../../sdk/types/messages.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import { reduceImages, type RequestImages } from "../context/attachments.ts";
import { type DialectRule, findMissingRule } from "./dialect.ts";
import type { ModelFailureKind } from "../../protocol/http/threads.ts";
import { ModelFailure } from "./failures.ts";
import { createStreamStarter } from "./language_models.ts";
import { type RequestInput, sendRequest } from "./model_request.ts";
import { createReasoning, isReasoningRefusal, type Reasoning } from "./reasoning.ts";
import { createRejectedTools, findRejectedTool } from "./rejected_tools.ts";
import type { Reply } from "./reply.ts";
import { createWireSchemaCache } from "./tool_schemas.ts";

/** A request is not retried if its `Retry-After` exceeds this. */
const MAX_RETRY_AFTER_MS = 60_000;
const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 8000;
/** The lowest limit that OpenAI accepts. */
const PROBE_OUTPUT_TOKENS = 16;
/** Text deltas are merged so that all of a model's replies together pass on about this many each second. */
const TEXT_DELTAS_PER_SECOND = 1000;
const MAX_TEXT_INTERVAL_MS = 1000;
/** How servers answer a model without vision, or an image that they cannot decode. */
const IMAGE_REFUSAL_KINDS: ModelFailureKind[] = ["request_refused", "unknown_model", "server_error"];
const IMAGE_REFUSAL_PATTERN = /image|vision|multi-?modal/i;

export interface CompletionRequest {
  request: ModelRequest;
  signal: AbortSignal;
  getReasoning(message: AiMessage): Reasoning | undefined;
  /** Called when the provider has rejected `tool`, which later requests omit. `reason` is the provider's message. */
  onToolRejected?: (tool: string, reason: string | undefined) => void;
  /** The attached images to send. If the provider refuses the request, it is repeated with fewer. */
  images?: RequestImages;
  /** Called before the wait that precedes a retry. */
  onRetry?: (failure: ModelFailure, delayMs: number) => void;
  /** Streams the answer. Streamed text cannot be retracted, so there is no retry after the first call. */
  onText?: (text: string) => void;
}

/** Rejects with a `ModelFailure`, or with anything once `signal` has aborted. */
export type ModelClient = (completion: CompletionRequest) => Promise<Reply>;

type Tool = ModelRequest["tools"][number];

function mayBeImageRefusal({ kind, providerMessage = "" }: ModelFailure): boolean {
  return kind === "request_refused" ||
    IMAGE_REFUSAL_KINDS.includes(kind) && IMAGE_REFUSAL_PATTERN.test(providerMessage);
}

export function createModelClient(config: ModelConfig, clock: Clock = SYSTEM_CLOCK): ModelClient {
  const dialect = new Set<DialectRule>();
  const rejectedTools = createRejectedTools();
  let requestCount = 0;
  const sharedInput = {
    startStream: createStreamStarter(config),
    getWireSchema: createWireSchemaCache(),
    getTextIntervalMs: () =>
      Math.min(Math.floor(1000 * (requestCount - 1) / TEXT_DELTAS_PER_SECOND), MAX_TEXT_INTERVAL_MS),
  };

  /**
   * Retries transient failures, and follows the rules that refusals reveal. A refusal may quote one user's message,
   * so a rule applies to other requests only after it has led to a reply.
   */
  async function sendWithRetries(
    input: Omit<RequestInput, "dialect" | keyof typeof sharedInput>,
    hasStreamed: () => boolean,
    onRetry?: CompletionRequest["onRetry"],
  ): Promise<Reply> {
    const sentDialect = new Set(dialect);
    for (let retries = 0;;) {
      const provider = sentDialect.has("responses_api") ? "openai" : config.provider;
      try {
        requestCount++;
        const reply = await sendRequest({ ...config, provider }, clock, {
          ...input,
          ...sharedInput,
          dialect: sentDialect,
        }).finally(() => requestCount--);
        for (const rule of sentDialect) dialect.add(rule);
        return reply;
      } catch (error) {
        if (!(error instanceof ModelFailure) || hasStreamed()) throw error;
        const rule = config.provider === "openai-compatible" && findMissingRule(error, sentDialect);
        if (rule) {
          sentDialect.add(rule);
          continue;
        }
        const { retryAfterMs = Infinity } = error;
        if (retries >= config.maxRetries || retryAfterMs > MAX_RETRY_AFTER_MS) throw error;
        const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** retries++, MAX_BACKOFF_MS) * (1 - Math.random() / 4);
        onRetry?.(error, retryAfterMs || backoff);
        await delay(retryAfterMs || backoff, undefined, { signal: input.signal });
      }
    }
  }

  /** Sends `tools` without the conversation, and returns whether the provider rejects one of them. */
  async function probeTools(tools: Tool[], signal: AbortSignal): Promise<boolean> {
    const request: ModelRequest = {
      instructions: "",
      messages: [{ id: "probe", type: "human", content: "Hi" }],
      tools,
    };
    const input = {
      request,
      signal,
      maxOutputTokens: PROBE_OUTPUT_TOKENS,
      getReasoning: () => undefined,
      onText() {},
    };
    try {
      await sendWithRetries(input, () => false);
      return false;
    } catch (error) {
      if (error instanceof ModelFailure && error.kind === "tool_rejected") return true;
      throw error;
    }
  }

  return async ({ request, signal, getReasoning, onToolRejected, onText, onRetry, images = new Map() }) => {
    let tools = request.tools.filter((tool) => !rejectedTools.has(tool));
    const rejections = new Map<Tool, string | undefined>();
    let omitsReasoning = false;
    let hasStreamed = false;

    function streamText(text: string): void {
      hasStreamed = onText !== undefined;
      onText?.(text);
    }

    /** Omits what `failure` refused from the next request. Throws if there is nothing to omit. */
    async function omitRefusedInput(failure: ModelFailure): Promise<void> {
      if (failure.kind === "tool_rejected") {
        const rejected = await findRejectedTool(
          tools,
          failure.toolName,
          (subset) => probeTools(subset, signal),
        );
        if (!rejected) return await omitRefusedInput(failure.fallback!);
        rejections.set(rejected, failure.providerMessage);
        tools = tools.filter((tool) => tool !== rejected);
        return;
      }
      const hasReasoning = request.messages.some((message) => message.type === "ai" && getReasoning(message));
      if (!omitsReasoning && hasReasoning && isReasoningRefusal(failure)) omitsReasoning = true;
      else if (images.size > 0 && mayBeImageRefusal(failure)) images = reduceImages(images, request.messages);
      else throw failure;
    }

    while (true) {
      try {
        const reply = await sendWithRetries(
          {
            request: { ...request, tools },
            signal,
            maxOutputTokens: config.maxOutputTokens,
            getReasoning: omitsReasoning ? () => undefined : getReasoning,
            onText: streamText,
            images,
          },
          () => hasStreamed,
          onRetry,
        );
        // Only this reply proves that omitting the tools helps.
        for (const [tool, reason] of rejections) {
          rejectedTools.add(tool);
          onToolRejected?.(tool.name, reason);
        }
        if (omitsReasoning) (reply.reasoning ??= createReasoning(config.name)).supersedesEarlier = true;
        return reply;
      } catch (error) {
        if (!(error instanceof ModelFailure) || hasStreamed) throw error;
        await omitRefusedInput(error);
      }
    }
  };
}
