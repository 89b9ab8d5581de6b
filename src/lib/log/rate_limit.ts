import type { Level, Log, LogFields } from "./log.ts";

/** Drops entries beyond `maxPerSecond`, then logs their count with `label` in the `plugin` field. */
export function createRateLimitedLog(log: Log, label: string, maxPerSecond = 50): Log {
  let entryCount = 0;
  const createLevelWriter = (level: Level) => (message: string, fields?: LogFields): void => {
    if (entryCount === 0) {
      Deno.unrefTimer(Number(setTimeout(() => {
        const dropped = entryCount - maxPerSecond;
        if (dropped > 0) log.warn("log records were dropped", { plugin: label, dropped });
        entryCount = 0;
      }, 1000)));
    }
    if (++entryCount <= maxPerSecond) log[level](message, fields);
  };
  return {
    info: createLevelWriter("info"),
    warn: createLevelWriter("warn"),
    error: createLevelWriter("error"),
    flush: log.flush,
  };
}
