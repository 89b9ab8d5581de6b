import { Buffer } from "node:buffer";
import type * as z from "zod";
import type { Clock } from "../../lib/async/clock.ts";
import { isObject, type JsonObject, parseJson, TOO_DEEP_MESSAGE } from "../../lib/json/parse.ts";
import { KIB } from "../../lib/units.ts";
import { HttpError } from "./responses.ts";
import { BODY_CUT_OFF_MESSAGE, createUploadLimiter } from "./upload_limiter.ts";

async function readChunked(request: Request, maxBytes: number): Promise<Uint8Array | null> {
  let body = Buffer.alloc(0);
  let size = 0;
  // Each chunk is copied, because even a short one retains a large backing buffer.
  for await (const chunk of request.body ?? []) {
    const newSize = size + chunk.length;
    if (newSize > maxBytes) return null;
    if (newSize > body.length) body = Buffer.concat([body], Math.min(2 * newSize, maxBytes));
    body.set(chunk, size);
    size = newSize;
  }
  return body.subarray(0, size);
}

export type BodyReader = ReturnType<typeof createBodyReader>;

/** A route that accepts large bodies passes `userId`, so that one user's stalled uploads block no other user's. */
export function createBodyReader(clock: Clock) {
  const limitUpload = createUploadLimiter(clock);

  /** Resolves to `null` as soon as the body is known to exceed `maxBytes`. */
  function readBytes(request: Request, maxBytes: number, userId = ""): Promise<Uint8Array | null> {
    const contentLength = request.headers.get("content-length");
    if (contentLength === null) return limitUpload(userId, maxBytes, () => readChunked(request, maxBytes));
    if (+contentLength > maxBytes) return Promise.resolve(null);
    return limitUpload(userId, +contentLength, () => request.bytes());
  }

  /** Throws a 413, or a 422 if the body is not a JSON object. An empty body counts as `{}`. */
  async function readJsonObject(request: Request, maxBytes: number, userId?: string): Promise<JsonObject> {
    const body = await readBytes(request, maxBytes, userId);
    if (body === null) throw new HttpError(413, `The request body exceeds ${maxBytes / KIB} KiB.`);
    try {
      const value = body.length === 0 ? {} : parseJson(body);
      if (isObject(value)) return value;
    } catch (error) {
      if (error instanceof RangeError) throw new HttpError(422, TOO_DEEP_MESSAGE);
    }
    throw new HttpError(422, "The request body must be a JSON object.");
  }

  /**
   * Passes a body of up to `maxBytes` to `consumeChunks`, which must enforce that size, without buffering it. The chunks
   * end with an `HttpError` if the body is cut off or arrives too slowly.
   */
  async function streamBody<Result>(
    request: Request,
    maxBytes: number,
    userId: string,
    consumeChunks: (chunks: AsyncIterable<Uint8Array>) => Promise<Result>,
  ): Promise<Result> {
    let timeoutError: unknown;
    async function* readChunks() {
      try {
        for await (const chunk of request.body ?? []) {
          if (timeoutError) break;
          yield chunk;
        }
      } catch {
        throw new HttpError(400, BODY_CUT_OFF_MESSAGE);
      }
      if (timeoutError) throw timeoutError;
    }
    const [outcome] = await limitUpload(
      userId,
      maxBytes,
      () => Promise.allSettled([consumeChunks(readChunks())]),
    )
      .catch((error) => Promise.reject(timeoutError = error));
    if (outcome.status === "rejected") throw outcome.reason;
    return outcome.value;
  }

  return { readBytes, readJsonObject, streamBody };
}

/** Throws a 422 with the message of the first issue, so each message in `schema` must name its field. */
export function parseRequest<Output>(schema: z.ZodType<Output>, input: unknown): Output {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new HttpError(422, result.error.issues[0]!.message);
}
