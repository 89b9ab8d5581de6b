import { Cron } from "croner";
import type { ScheduleInfo } from "./types.ts";

/** Returns the time of the first occurrence after `afterMs`, or `undefined` if there is none. */
export type FindOccurrence = (afterMs: number) => number | undefined;

/** Throws if `cron` or `timezone` is invalid. */
export function compileCron({ cron, timezone }: Pick<ScheduleInfo, "cron" | "timezone">): FindOccurrence {
  // Under "no-wildcard", "30 1,13 * * *" is a fixed time, which runs once when daylight saving time repeats it.
  const job = new Cron(cron, { timezone, mode: "5-or-6-parts", fixedTimeRule: "no-wildcard" });
  return (afterMs) => job.nextRun(new Date(afterMs))?.getTime();
}
