/** Sizes are in bytes, lengths are in code points, and every limit is inclusive. */
import { KIB, MIB } from "../lib/units.ts";

/** An action's body, or a tool's arguments as compact JSON. */
export const MAX_INPUT_BYTES = 256 * KIB;
export const MAX_TOOL_RESULT_BYTES = 64 * KIB;
/** The binary parts of one tool result together. */
export const MAX_BINARY_RESULT_BYTES = 4 * MIB;
/** One IPC frame, which bounds every middleware, store and file call. */
export const MAX_FRAME_BYTES = 8 * MIB;
/** Calls of `next` in one wrap hook. */
export const MAX_NEXT_CALLS = 8;

export const MAX_KEY_LENGTH = 512;
/** Leaves room in a frame for the key and the envelope. */
export const MAX_VALUE_BYTES = MAX_FRAME_BYTES - 64 * KIB;
/** A page of `store.list` ends before the item that would take it past this, unless that item is its first. */
export const MAX_PAGE_BYTES = 4 * MIB;
export const DEFAULT_PAGE_ITEMS = 100;
export const MAX_PAGE_ITEMS = 1000;
/** Keys that one transaction may read, and keys that it may write. */
export const MAX_TRANSACTION_KEYS = 1000;

/** The period over which CPU use is measured. */
export const CPU_WINDOW_SECONDS = 10;

/** The limits that an operator sets for each plugin. */
export interface Limits {
  timeoutSeconds: number;
  actionResultKib: number;
  memoryMb: number;
  concurrency: number;
  storageMb: number;
  /** The most processes of a plugin with `isolation: shared`. */
  processes: number;
  /** 0: a process is never stopped as idle. */
  idleTimeoutSeconds: number;
  /** CPU use with no call in flight, as a percentage of one core. */
  backgroundCpuPercent: number;
  /** For each webhook URL, on each replica. */
  webhookRequestsPerSecond: number;
}

export const DEFAULT_LIMITS: Readonly<Limits> = {
  timeoutSeconds: 30,
  actionResultKib: 64,
  memoryMb: 256,
  concurrency: 1024,
  storageMb: 1024,
  processes: 4,
  idleTimeoutSeconds: 300,
  backgroundCpuPercent: 10,
  webhookRequestsPerSecond: 10,
};
