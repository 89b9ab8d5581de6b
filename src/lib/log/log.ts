/** A buffered log on standard error, with one entry a line, as JSON or as text. */
import { escapeControlCharacters } from "../text/escape.ts";

export type LogFormat = "json" | "text";

/** Keys are snake_case. Never a payload or a secret. */
export type LogFields = Record<string, string | number | boolean | null | undefined>;
export type Level = "info" | "warn" | "error";

export interface Log extends Record<Level, (message: string, fields?: LogFields) => void> {
  /** Writes what is buffered. Call it before the process ends. */
  flush(): void;
}

const FLUSH_INTERVAL_MS = 10;
/** A pipe write of up to 4096 bytes is atomic, so the lines of two processes do not interleave. */
const BATCH_LENGTH = 3584;
const encoder = new TextEncoder();

function formatJsonLine(time: string, level: Level, message: string, fields?: LogFields): string {
  return JSON.stringify({ time, level, message, ...fields });
}

/** Formats each field as ` key=value`. */
export function formatFields(fields: LogFields): string {
  return Object.entries(fields).filter(([, value]) => value !== undefined)
    .map(([key, value]) => ` ${key}=${JSON.stringify(value)}`).join("");
}

function formatTextLine(
  time: string,
  level: Level,
  message: string,
  { plugin, stack, ...fields }: LogFields = {},
): string {
  const pairs = formatFields(fields);
  const line = `${time.slice(11, 19)} ${level.padEnd(5)} ${plugin ? `[${plugin}] ` : ""}${message}${pairs}`;
  // Continuation lines are indented, so that untrusted text cannot forge a log entry.
  return (stack ? `${line}\n${stack}` : line).replaceAll("\n", "\n    ");
}

function writeToStderr(text: string): void {
  const bytes = encoder.encode(text);
  try {
    for (let written = 0; written < bytes.length;) written += Deno.stderr.writeSync(bytes.subarray(written));
  } catch {
    // A closed standard error must not stop the process.
  }
}

export function createLog(format: LogFormat, write: (text: string) => void = writeToStderr): Log {
  const formatLine = format === "json" ? formatJsonLine : formatTextLine;
  let batch = "";
  let timer: ReturnType<typeof setTimeout> | undefined;
  let timestampMs = 0;
  let timestamp = "";

  function writeBatch(): void {
    if (batch !== "") write(escapeControlCharacters(batch));
    batch = "";
  }

  function flush(): void {
    clearTimeout(timer);
    timer = undefined;
    writeBatch();
  }

  const createLevelWriter = (level: Level) => (message: string, fields?: LogFields): void => {
    const now = Date.now();
    if (now !== timestampMs) timestamp = new Date(timestampMs = now).toISOString();
    const line = formatLine(timestamp, level, message, fields) + "\n";
    if (batch.length + line.length > BATCH_LENGTH) writeBatch();
    batch += line;
    timer ??= setTimeout(flush, FLUSH_INTERVAL_MS);
  };

  return {
    info: createLevelWriter("info"),
    warn: createLevelWriter("warn"),
    error: createLevelWriter("error"),
    flush,
  };
}
