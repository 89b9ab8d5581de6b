/** Parses the parameters that the event and usage routes share with their commands. */
import { DAY_MS } from "../../lib/units.ts";
import { EVENT_TYPES } from "../events.ts";
import type { EventQuery } from "./events.ts";
import { USAGE_DIMENSIONS, type UsageQuery } from "./usage.ts";

export const DEFAULT_PAGE_SIZE = 100;
export const MAX_PAGE_SIZE = 1000;
const MAX_NAME_LENGTH = 256;
/** The time of an event, the id of its row, and its index in that row. */
const CURSOR_PATTERN = /^\d{1,15}-\d{1,16}-\d{1,3}$/;
const DURATION_UNITS_MS: Record<string, number> = { m: 60_000, h: 3_600_000, d: DAY_MS };
const TIME_PATTERN = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[ +-]\d\d:\d\d)?)?$/;

/** An empty value counts as absent, as a form sends it. */
export type QueryParameters = Record<string, string | undefined>;

/** The message names the parameter and what it accepts. */
export class QueryError extends Error {}

function rejectParameter(name: string, expected: string): never {
  throw new QueryError(`"${name}" must be ${expected}.`);
}

/** Returns Unix milliseconds. A time without an offset is in UTC. */
function parseTime(name: string, text: string | undefined, now: number): number | undefined {
  if (!text) return;
  const [, count, unit] = /^(\d{1,5})([mhd])$/.exec(text) ?? [];
  if (unit) return now - Number(count) * DURATION_UNITS_MS[unit]!;
  const [, date, timeOfDay = "00:00", offset = "Z"] = TIME_PATTERN.exec(text) ?? [];
  // In a query string an unescaped "+" is a space.
  const time = Date.parse(`${date}T${timeOfDay}${offset.replace(" ", "+")}`);
  // `Date.parse` moves a day such as 31 February into the next month.
  return !Number.isNaN(time) && new Date(date!).toISOString().startsWith(date!) ? time : rejectParameter(
    name,
    "a date (2026-01-31), a time (2026-01-31T09:00:00Z), or a duration before now (30m, 12h, 7d)",
  );
}

function parseName(name: string, text: string | undefined): string | undefined {
  if (!text) return;
  if (text.length <= MAX_NAME_LENGTH && text.isWellFormed() && !text.includes("\0")) return text;
  rejectParameter(name, `a name of at most ${MAX_NAME_LENGTH} characters`);
}

function parseChoice<Choice extends string>(name: string, text: string, choices: readonly Choice[]): Choice {
  return choices.find((choice) => choice === text) ?? rejectParameter(name, `one of ${choices.join(", ")}`);
}

export function parseTimeRange({ since, until }: QueryParameters, now: number): Omit<UsageQuery, "by"> {
  return { since: parseTime("since", since, now), until: parseTime("until", until, now) };
}

export function parseEventQuery(parameters: QueryParameters, now: number): EventQuery {
  const { user, type, plugin, cursor } = parameters;
  const limit = Number(parameters.limit || DEFAULT_PAGE_SIZE);
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_PAGE_SIZE) {
    rejectParameter("limit", `a whole number from 1 to ${MAX_PAGE_SIZE}`);
  }
  if (cursor && !CURSOR_PATTERN.test(cursor)) rejectParameter("cursor", "the cursor of the previous page");
  return {
    user: parseName("user", user),
    type: type ? parseChoice("type", type, EVENT_TYPES) : undefined,
    plugin: parseName("plugin", plugin),
    ...parseTimeRange(parameters, now),
    cursor: cursor || undefined,
    limit,
  };
}

export function parseUsageQuery(parameters: QueryParameters, now: number): UsageQuery {
  return {
    by: parseChoice("by", parameters.by || "user", USAGE_DIMENSIONS),
    ...parseTimeRange(parameters, now),
  };
}
