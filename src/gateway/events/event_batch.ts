import { DAY_MS } from "../../lib/units.ts";
import type { NewEvent } from "../../protocol/events.ts";
import { BUILT_IN_PLUGIN, createEmptyTotals, type UsageTotals } from "../../protocol/http/usage.ts";
import type { Statement } from "../../storage/database.ts";
import { buildUsageUpserts, type UsageIncrements } from "../../storage/events/add_usage.ts";
import {
  buildGroupInserts,
  type EventGroup,
  MAX_ROW_EVENTS,
  MAX_ROW_SPAN_MS,
} from "../../storage/events/insert_events.ts";
import type { GatewayEvent } from "./types.ts";

/** Outcomes of calls that were refused before their handler could run. They are not usage. */
const REFUSED_OUTCOMES = new Set([
  "busy",
  "connection_required",
  "connection_unavailable",
  "denied",
  "disabled",
  "guard_failed",
  "input_too_large",
  "not_object",
  "too_deep",
  "unknown",
  "vetoed",
]);

function addToTotals(totalsByKey: Map<string, UsageTotals>, key: string | undefined, event: GatewayEvent) {
  if (key === undefined) return;
  const totals = totalsByKey.getOrInsertComputed(key, createEmptyTotals);
  if (event.type === "tool.call") totals.tool_calls++;
  else if (event.type === "action.call") totals.action_calls++;
  else if (event.type === "model.usage") {
    const { input_tokens, output_tokens, cached_tokens, cost = 0 } = event.usage;
    totals.input_tokens += input_tokens;
    totals.output_tokens += output_tokens;
    totals.cached_tokens += cached_tokens;
    totals.cost += cost;
    if (event.isEstimated) totals.estimated_tokens += input_tokens + output_tokens;
  }
}

const canShareRow = (a: NewEvent, b: NewEvent) =>
  a.type === b.type && a.plugin === b.plugin && a.outcome === b.outcome && a.via === b.via &&
  a.detail === b.detail;

/** The events and usage that one transaction stores. */
export class EventBatch {
  eventCount = 0;
  readonly #groups: EventGroup[] = [];
  /** The groups that are not full, by user id and target. A single key would cost a string for each call. */
  readonly #openGroups = new Map<string | undefined, Map<string | undefined, EventGroup[]>>();
  readonly #usage: UsageIncrements;
  readonly #endTime: number;
  #latestTime: number;

  constructor(startTime: number) {
    const day = Math.floor(startTime / DAY_MS);
    this.#usage = { day, byUserId: new Map(), byModel: new Map(), byPlugin: new Map() };
    this.#latestTime = startTime;
    this.#endTime = Math.min(startTime + MAX_ROW_SPAN_MS, (day + 1) * DAY_MS);
  }

  /** False after the batch's time span or UTC day, and if the system clock has gone back. */
  acceptsTime(time: number): boolean {
    return time >= this.#latestTime && time < this.#endTime;
  }

  addEvent(event: NewEvent, time: number): void {
    const candidates = this.#openGroups.getOrInsertComputed(event.userId, () => new Map())
      .getOrInsertComputed(event.target, () => []);
    let group = candidates.find((candidate) => canShareRow(candidate.event, event));
    if (!group) {
      group = { event, times: [], requestIds: [] };
      candidates.push(group);
      this.#groups.push(group);
    }
    group.requestIds.push(event.requestId ?? null);
    if (group.times.push(time) === MAX_ROW_EVENTS) candidates.splice(candidates.indexOf(group), 1);
    this.#latestTime = time;
    this.eventCount++;
  }

  addUsage(event: GatewayEvent): void {
    const { byUserId, byModel, byPlugin } = this.#usage;
    if (event.type === "model.usage") {
      addToTotals(byModel, event.usage.model, event);
    } else {
      const isCall = event.type === "tool.call" || event.type === "action.call";
      if (!isCall || REFUSED_OUTCOMES.has(event.outcome ?? "ok")) return;
      addToTotals(byPlugin, event.plugin ?? BUILT_IN_PLUGIN, event);
    }
    addToTotals(byUserId, event.userId, event);
  }

  buildStatements(): Statement[] {
    return [...buildGroupInserts(this.#groups), ...buildUsageUpserts(this.#usage)];
  }
}
