/** Calls a provider's `doStream()` through a `fetch` wrapper that bounds and normalizes the server's events. */
import { type JsonObject, parseJson } from "../../lib/json/parse.ts";
import { getProviderError, readBody, readObject } from "./event_fields.ts";
import type { RequestStage } from "./failures.ts";
import type { StartStream, StreamRequest } from "./language_models.ts";
import type { StreamPart } from "./provider.ts";
import { parseServerEvents } from "./server_events.ts";
import { type MergeOptions, mergeTextDeltas } from "./text_deltas.ts";

/** Makes the SDK emit an error part after the preceding parts. Erroring its input would discard those still queued. */
const INVALID_EVENT = "data: invalid\n\n";
const encoder = new TextEncoder();

interface StreamOptions extends Omit<MergeOptions, "findTextDelta"> {
  onStage(stage: RequestStage): void;
  /** Called for each keep-alive event and each comment line. */
  onKeepAlive(): void;
}

/** `JSON.stringify` escapes a surrogate only when it is unpaired. Providers reject a request that contains one. */
export function replaceLoneSurrogates(json: string): string {
  return json.replace(/\\\\|\\ud[89a-f]../g, (escape) => escape.length === 2 ? escape : "\ufffd");
}

/** Returns the reason in an error response. The HTML page of a proxy has none that is worth showing. */
function parseErrorMessage(responseBody: string): unknown {
  try {
    const body = readBody(parseJson(responseBody));
    return getProviderError(body)?.message ?? body.detail ?? responseBody;
  } catch {
    return /^\s*[^\s<{]/.test(responseBody) ? responseBody.trim() : undefined;
  }
}

async function readErrorResponse(response: Response) {
  // The status is reported even if the body is truncated.
  const responseBody = await response.text().catch(() => "");
  return {
    message: parseErrorMessage(responseBody) ?? response.statusText,
    statusCode: response.status,
    responseBody,
    responseHeaders: Object.fromEntries(response.headers),
  };
}

/** Sends one request. Abort the request to stop early. */
export async function* streamParts(
  startStream: StartStream,
  { provider, dialect, options }: StreamRequest,
  { onStage, onKeepAlive, ...mergeOptions }: StreamOptions,
): AsyncGenerator<StreamPart> {
  let streamError: unknown;

  async function* encodeEvents(events: AsyncGenerator<JsonObject>): AsyncGenerator<Uint8Array> {
    const { normalizeEvents, findTextDelta = () => undefined } = provider;
    const normalized = normalizeEvents?.(events) ?? events;
    try {
      for await (const event of mergeTextDeltas(normalized, { ...mergeOptions, findTextDelta })) {
        yield encoder.encode(`data: ${JSON.stringify(event)}\n\n`);
      }
    } catch (error) {
      streamError = error;
      yield encoder.encode(INVALID_EVENT);
    }
  }

  const fetchEvents: typeof fetch = async (url, init) => {
    onStage("sent");
    const response = await fetch(url, { ...init, body: replaceLoneSurrogates(init?.body as string) });
    // Deno stops aborting a body once its Response has been garbage collected, and a reader retains only the body.
    options.abortSignal.addEventListener("abort", () => response);
    if (!response.ok || !response.body) throw await readErrorResponse(response);
    onStage("streaming");
    return new Response(ReadableStream.from(encodeEvents(parseServerEvents(response.body, onKeepAlive))));
  };

  try {
    const { stream } = await startStream({
      provider,
      dialect,
      options: { ...options, includeRawChunks: true },
    }, fetchEvents);
    for await (const part of stream.values({ preventCancel: true })) {
      if (part.type === "error") throw part.error;
      yield* part.type === "raw" ? provider.extractParts?.(readObject(part.rawValue)) ?? [] : [part];
    }
  } catch (error) {
    throw streamError ?? error;
  }
}
