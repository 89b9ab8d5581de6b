import { escapeControlCharacters } from "../text/escape.ts";
import { truncateCodePoints } from "../text/length.ts";
import { formatFields, type Level, type Log, type LogFields } from "./log.ts";

const MAX_RECENT_LINES = 100;
const MAX_LINE_LENGTH = 1000;

export interface LogLine {
  /** ISO 8601, in UTC. */
  time: string;
  level: Level;
  text: string;
}

export interface RecordingLog extends Log {
  /** The latest entries whose `plugin` field is `plugin`, oldest first. */
  listRecentLines(plugin: string): LogLine[];
}

/** Wraps `log`, and keeps in memory the last `MAX_RECENT_LINES` entries for each value of the `plugin` field. */
export function createRecordingLog(log: Log): RecordingLog {
  const linesByPlugin = new Map<string, LogLine[]>();

  function recordLine(level: Level, message: string, { plugin, stack: _, stream: __, ...fields }: LogFields) {
    const text = escapeControlCharacters(truncateCodePoints(message + formatFields(fields), MAX_LINE_LENGTH));
    const lines = linesByPlugin.getOrInsertComputed(String(plugin), () => []);
    if (lines.push({ time: new Date().toISOString(), level, text }) > MAX_RECENT_LINES) lines.shift();
  }

  const createLevelWriter = (level: Level) => (message: string, fields?: LogFields): void => {
    log[level](message, fields);
    // A line for each call would evict the rest, and slow the call.
    const isRoutine = level === "info" && fields?.request_id !== undefined;
    if (fields?.plugin && !isRoutine) recordLine(level, message, fields);
  };

  return {
    info: createLevelWriter("info"),
    warn: createLevelWriter("warn"),
    error: createLevelWriter("error"),
    flush: log.flush,
    listRecentLines: (plugin) => linesByPlugin.get(plugin) ?? [],
  };
}
