/** One request to a provider, under its timeout. */
import type { Clock } from "../../lib/async/clock.ts";
import type { ModelConfig, ProviderName } from "../../protocol/deployment.ts";
import { streamParts } from "./event_stream.ts";
import { ModelFailure, type RequestStage, toModelError } from "./failures.ts";
import type { StartStream } from "./language_models.ts";
import { createCallOptions, type PromptInput } from "./prompt.ts";
import type { Provider } from "./provider.ts";
import { readReply, type Reply } from "./reply.ts";

/** A model that reasons in private sends only keep-alive events. They defer the timeout for at most this long. */
const MAX_KEEP_ALIVE_MS = 30 * 60_000;

/** Each provider's package is imported on first use. */
export const PROVIDER_LOADERS: Record<ProviderName, () => Promise<{ provider: Provider }>> = {
  "openai": () => import("./providers/openai.ts"),
  "anthropic": () => import("./providers/anthropic.ts"),
  "google": () => import("./providers/google.ts"),
  "azure": () => import("./providers/azure.ts"),
  "deepseek": () => import("./providers/deepseek.ts"),
  "openai-compatible": () => import("./providers/openai_compatible.ts"),
};

export interface RequestInput extends PromptInput {
  signal: AbortSignal;
  startStream: StartStream;
  onText(text: string): void;
  /** The minimum time between two calls of `onText`, unless other output comes between them. */
  getTextIntervalMs(): number;
}

/** Rejects with a `ModelFailure`, or with anything once `input.signal` has aborted. */
export async function sendRequest(config: ModelConfig, clock: Clock, input: RequestInput): Promise<Reply> {
  const { request, signal, dialect, startStream, onText } = input;
  const { provider } = await PROVIDER_LOADERS[config.provider]();
  const options = createCallOptions(input, provider, config);
  const controller = new AbortController();
  const idleTimer = setTimeout(() => controller.abort(), config.timeoutSeconds * 1000);
  let lastOutputTime = clock.now();
  let stage: RequestStage = "building";
  try {
    const abortSignal = AbortSignal.any([signal, controller.signal]);
    const parts = streamParts(startStream, { provider, dialect, options: { ...options, abortSignal } }, {
      clock,
      getIntervalMs: input.getTextIntervalMs,
      onStage: (next) => stage = next,
      onKeepAlive() {
        if (clock.now() - lastOutputTime < MAX_KEEP_ALIVE_MS) idleTimer.refresh();
      },
    });
    return await readReply(parts, request.messages, config, {
      onText,
      onProgress() {
        lastOutputTime = clock.now();
        idleTimer.refresh();
      },
    });
  } catch (error) {
    signal.throwIfAborted();
    if (controller.signal.aborted) {
      throw new ModelFailure(
        "timeout",
        `The model sent nothing for ${config.timeoutSeconds} s. ` +
          `Try again, or raise ${config.configPath}.timeout_seconds in config.yaml.`,
      );
    }
    controller.abort();
    throw toModelError(error, stage, config, request.tools.map(({ name }) => name));
  } finally {
    clearTimeout(idleTimer);
    // A keep-alive event in the rest of the response must not restart the timer.
    lastOutputTime = -Infinity;
  }
}
