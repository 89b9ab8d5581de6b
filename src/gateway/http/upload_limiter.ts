/**
 * Limits on request bodies that are still arriving. `Deno.serve` has no timeout for them, and retains the buffers of
 * a started read until the client finishes or disconnects, even after the response. Memory is therefore bounded by
 * limiting how many large reads may start.
 */
import type { Clock, Timer } from "../../lib/async/clock.ts";
import { InFlightMap, InFlightSet } from "../../lib/in_flight_map.ts";
import { KIB } from "../../lib/units.ts";
import { HttpError } from "./responses.ts";

/** A body up to this size needs no slot: it uses little more memory than its connection. */
const MAX_SMALL_BODY_BYTES = 16 * KIB;
const MAX_SLOTS = 128;
const MAX_SLOTS_PER_USER = 32;
/** The timeout of a body is `BODY_TIMEOUT_MS` plus its transfer time at `MIN_BYTES_PER_SECOND`. */
const BODY_TIMEOUT_MS = 10_000;
const MIN_BYTES_PER_SECOND = 16 * KIB;
/** The read of a half-open connection never settles, so its slot is released this long after its timeout. */
const SLOT_EXPIRY_MS = 10 * 60_000;
const SWEEP_INTERVAL_MS = 1000;

export const BODY_CUT_OFF_MESSAGE = "The request body was cut off.";

interface Upload {
  readonly userId: string;
  readonly deadlineMs: number;
  startRead(): void;
  reject(error: HttpError): void;
}

/** Returns a function that runs `read` for a body of up to `byteCount` bytes, or rejects with an `HttpError`. */
export function createUploadLimiter(clock: Clock) {
  const unsettled = new InFlightSet<Upload>();
  const queued = new Set<Upload>();
  const slotOwners = new InFlightSet<Upload>();
  const slotCountByUser = new InFlightMap<string, number>();
  /** Advanced by each sweep, so that a request needs neither a timer nor a clock read. */
  let elapsedMs = 0;
  let sweepTimer: Timer | undefined;

  function tryAcquireSlot(upload: Upload): boolean {
    const slotCount = slotCountByUser.get(upload.userId) ?? 0;
    if (slotOwners.size >= MAX_SLOTS || slotCount >= MAX_SLOTS_PER_USER) return false;
    queued.delete(upload);
    slotOwners.add(upload);
    slotCountByUser.set(upload.userId, slotCount + 1);
    upload.startRead();
    return true;
  }

  function releaseSlot(upload: Upload): void {
    if (!slotOwners.delete(upload)) return;
    const slotCount = slotCountByUser.get(upload.userId)! - 1;
    if (slotCount === 0) slotCountByUser.delete(upload.userId);
    else slotCountByUser.set(upload.userId, slotCount);
    queued.values().some(tryAcquireSlot);
  }

  function expireUploads(): void {
    if (unsettled.size + slotOwners.size === 0) sweepTimer = void sweepTimer?.cancel();
    elapsedMs += SWEEP_INTERVAL_MS;
    for (const upload of unsettled) {
      if (elapsedMs < upload.deadlineMs) continue;
      unsettled.delete(upload);
      upload.reject(
        queued.delete(upload)
          ? new HttpError(503, "Too many long request bodies are arriving at once.")
          : new HttpError(408, "The request body arrived too slowly."),
      );
    }
    for (const upload of slotOwners) if (elapsedMs > upload.deadlineMs + SLOT_EXPIRY_MS) releaseSlot(upload);
  }

  return <Body>(userId: string, byteCount: number, read: () => Promise<Body>) =>
    new Promise<Body>((resolve, reject) => {
      const needsSlot = byteCount > MAX_SMALL_BODY_BYTES;
      const finishUpload = () => {
        unsettled.delete(upload);
        if (needsSlot) releaseSlot(upload);
      };
      const upload: Upload = {
        userId,
        deadlineMs: elapsedMs + SWEEP_INTERVAL_MS + BODY_TIMEOUT_MS + 1000 * byteCount / MIN_BYTES_PER_SECOND,
        reject,
        startRead: () =>
          read().then((body) => {
            finishUpload();
            resolve(body);
          }, () => {
            finishUpload();
            reject(new HttpError(400, BODY_CUT_OFF_MESSAGE));
          }),
      };
      unsettled.add(upload);
      sweepTimer ??= clock.setInterval(expireUploads, SWEEP_INTERVAL_MS);
      if (!needsSlot) upload.startRead();
      else if (!tryAcquireSlot(upload)) queued.add(upload);
    });
}
