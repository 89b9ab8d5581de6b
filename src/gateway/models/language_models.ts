/** Reuses the SDK's model objects between requests, because creating one compiles the schema of its events. */
import type { LanguageModelV4 } from "@ai-sdk/provider";
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { Dialect } from "./dialect.ts";
import type { CallOptions, Provider } from "./provider.ts";

export interface StreamRequest {
  provider: Provider;
  dialect: Dialect;
  /** `abortSignal` identifies the request, so no other may have the same one. */
  options: CallOptions & { abortSignal: AbortSignal };
}

/** Calls `doStream()`, which sends its HTTP request with `fetch`. */
export type StartStream = (
  request: StreamRequest,
  fetch: typeof globalThis.fetch,
) => ReturnType<LanguageModelV4["doStream"]>;

export function createStreamStarter(config: ModelConfig): StartStream {
  const modelsByDialect = new Map<string, LanguageModelV4>();
  const fetchBySignal = new WeakMap<AbortSignal, typeof fetch>();
  const dispatchFetch: typeof fetch = (url, init) => fetchBySignal.get(init!.signal!)!(url, init);
  return ({ provider, dialect, options }, fetch) => {
    fetchBySignal.set(options.abortSignal, fetch);
    // The dialect also determines `provider`.
    return modelsByDialect.getOrInsertComputed(
      [...dialect].sort().join(),
      () => provider.createLanguageModel(config, dispatchFetch, dialect),
    ).doStream(options);
  };
}
