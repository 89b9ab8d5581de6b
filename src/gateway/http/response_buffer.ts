/** Buffers response bodies until their clients read them, within memory limits for each response and each user. */
import { Buffer } from "node:buffer";
import { type Clock, SYSTEM_CLOCK, type Timer } from "../../lib/async/clock.ts";
import { KIB, MIB } from "../../lib/units.ts";
import { HttpError } from "./responses.ts";

/** The buffer limit of one response, excluding its largest write. A response that exceeds it is dropped. */
const MAX_BACKLOG_BYTES = 4 * MIB;
/** The buffer limit of all the responses of one user. */
const MAX_USER_BYTES = 64 * MIB;
/** The most streams that one user may join. The streams of runs that the user started count toward the run limit. */
const MAX_USER_JOINS = 64;
/** The most bytes passed to `Deno.serve` per pull, so that unread data stays in this buffer and is counted. */
const CHUNK_BYTES = 64 * KIB;
/** A client that reads nothing for this many ticks is dropped. */
const STALL_TICKS = 60;
const TICK_INTERVAL_MS = 1000;

export interface ResponseBuffer {
  write(text: string): void;
  /** Ends the body after what has been written. */
  close(): void;
  /** Ends the body immediately, and discards the buffered data. */
  abortBody(): void;
  /** False once the writer or the client has closed it. */
  isOpen(): boolean;
  /** Earlier writes are buffered until this call. `onTick` is called each second until the body ends. */
  createBody(onTick?: () => void): ReadableStream<Uint8Array>;
}

interface UserUsage {
  bytes: number;
  joins: number;
}

const encoder = new TextEncoder();

function createResponseBuffer(usage: UserUsage, clock: Clock, onEnd: () => void): ResponseBuffer {
  // Separate from the stream's queue, which can be cleared only by erroring the stream, and Deno prints that error.
  const backlog: Uint8Array[] = [];
  let bufferedBytes = 0;
  let largestWriteBytes = 0;
  let state: "open" | "closed" | "ended" = "open";
  let unreadTicks = 0;
  let resumePull: (() => void) | undefined;
  let ticker: Timer | undefined;

  function addBufferedBytes(bytes: number): void {
    bufferedBytes += bytes;
    usage.bytes += bytes;
  }

  function abortBody(): void {
    if (state === "ended") return;
    state = "ended";
    backlog.length = 0;
    addBufferedBytes(-bufferedBytes);
    ticker?.cancel();
    onEnd();
    resumePull?.();
  }

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    if (state === "open" && bufferedBytes === 0) await new Promise<void>((resolve) => resumePull = resolve);
    if (bufferedBytes === 0) return abortBody(), controller.close();
    const chunk = Buffer.concat(backlog, Math.min(bufferedBytes, CHUNK_BYTES));
    let consumedBytes = chunk.length;
    while (consumedBytes > 0 && consumedBytes >= backlog[0]!.length) consumedBytes -= backlog.shift()!.length;
    if (consumedBytes > 0) backlog[0] = backlog[0]!.subarray(consumedBytes);
    addBufferedBytes(-chunk.length);
    unreadTicks = 0;
    controller.enqueue(chunk);
  }

  return {
    write(text) {
      if (state !== "open") return;
      const bytes = encoder.encode(text);
      backlog.push(bytes);
      addBufferedBytes(bytes.length);
      largestWriteBytes = Math.max(largestWriteBytes, bytes.length);
      const exceedsUserLimit = bufferedBytes > CHUNK_BYTES && usage.bytes - bufferedBytes > MAX_USER_BYTES;
      if (exceedsUserLimit || bufferedBytes > MAX_BACKLOG_BYTES + largestWriteBytes) abortBody();
      resumePull?.();
    },
    close() {
      if (state === "open") state = "closed";
      resumePull?.();
    },
    abortBody,
    isOpen: () => state === "open",
    createBody(onTick) {
      const handleTick = () => bufferedBytes > 0 && ++unreadTicks > STALL_TICKS ? abortBody() : onTick?.();
      if (state !== "ended") ticker = clock.setInterval(handleTick, TICK_INTERVAL_MS);
      return new ReadableStream({ pull, cancel: abortBody }, { highWaterMark: 0 });
    },
  };
}

/** Returns a function that opens a `ResponseBuffer` for a user, or throws a 429. */
export function createResponseBuffers(
  clock = SYSTEM_CLOCK,
): (userId: string, isJoin?: boolean) => ResponseBuffer {
  const usageByUser = new Map<string, UserUsage>();
  return (userId, isJoin = false) => {
    const usage = usageByUser.get(userId) ?? { bytes: 0, joins: 0 };
    usageByUser.set(userId, usage);
    if (usage.bytes > MAX_USER_BYTES) {
      throw new HttpError(429, "Too much is waiting for your other clients to read. Try again shortly.");
    }
    if (isJoin && usage.joins >= MAX_USER_JOINS) {
      throw new HttpError(429, `You have already joined ${MAX_USER_JOINS} streams. Close one.`);
    }
    usage.joins += Number(isJoin);
    return createResponseBuffer(usage, clock, () => usage.joins -= Number(isJoin));
  };
}
