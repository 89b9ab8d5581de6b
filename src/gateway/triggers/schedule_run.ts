/** One run of a schedule: its lease, and one call for the plugin or for each user. */
import type { Clock } from "../../lib/async/clock.ts";
import { createQueue } from "../../lib/async/queue.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { Log } from "../../lib/log/log.ts";
import type { ScheduleInfo } from "../../protocol/registration/types.ts";
import { listConnectedUsers } from "../../storage/connections/credentials.ts";
import type { Database } from "../../storage/database.ts";
import { listRecordOwners } from "../../storage/records.ts";
import {
  acquireScheduleLease,
  finishScheduleRun,
  renewScheduleLease,
  type RunSummary,
  type ScheduleLease,
} from "../../storage/triggers/schedules.ts";
import type { Plugin } from "../plugins/catalog.ts";
import type { TriggerCaller } from "./trigger_caller.ts";

const LEASE_MS = 10_000;
const RENEWAL_INTERVAL_MS = 2000;
/** A run whose lease was not renewed for this long is cancelled, before another replica can start one. */
const MAX_UNRENEWED_MS = 7000;
/** Each user of a `per_user` plugin needs a process. */
const MAX_PARALLEL_USERS = 4;

export interface ScheduleServices {
  db: Database;
  log: Log;
  clock: Clock;
  /** Unix milliseconds. */
  getWallTime(): number;
  triggerCaller: TriggerCaller;
  isPerUserConnection(name: string): boolean;
}

export interface RunOptions {
  plugin: Plugin;
  info: ScheduleInfo;
  /** Absent for a run that an admin started. */
  occurrenceMs?: number;
  /** Once it aborts, the running calls finish and no other starts. */
  stopSignal: AbortSignal;
}

/** Renews `lease` until disposal. `signal` aborts if it is lost. */
function holdLease({ db, clock, getWallTime }: ScheduleServices, lease: ScheduleLease, acquiredAt: number) {
  const loss = new AbortController();
  let renewedAt = acquiredAt;
  const renewalTimer = clock.setInterval(async () => {
    const requestedAt = clock.now();
    const isHeld = await renewScheduleLease(db, lease, getWallTime() + LEASE_MS).catch(() => undefined);
    if (isHeld) renewedAt = Math.max(renewedAt, requestedAt);
    else if (isHeld === false) loss.abort();
  }, RENEWAL_INTERVAL_MS);
  const expiryTimer = clock.setInterval(
    () => clock.now() - renewedAt >= MAX_UNRENEWED_MS && loss.abort(),
    500,
  );
  return {
    signal: loss.signal,
    [Symbol.dispose]() {
      renewalTimer.cancel();
      expiryTimer.cancel();
    },
  };
}

/** The users who have connected the plugin's per-user connections or, if it has none, have data in its store. */
function listUserIds({ db, isPerUserConnection }: ScheduleServices, { spec }: Plugin): Promise<string[]> {
  const names = spec.permissions.connections.filter(isPerUserConnection);
  return names.length > 0 ? listConnectedUsers(db, names) : listRecordOwners(db, spec.dataKey);
}

async function runCalls(
  services: ScheduleServices,
  { plugin, info, stopSignal }: RunOptions,
  requestId: string,
  signal: AbortSignal,
): Promise<RunSummary> {
  const summary: RunSummary = { outcome: "ok", callCount: 0, failureCount: 0 };
  const target = { kind: "schedule", owner: "", name: info.name } as const;
  const userIds = info.scope === "shared" ? [null] : await listUserIds(services, plugin);

  async function runForUser(userId: string | null): Promise<void> {
    if (stopSignal.aborted || signal.aborted) return void (summary.outcome = "interrupted");
    const { promise: handlerEnd, resolve: onHandlerEnd } = Promise.withResolvers<void>();
    const call = { plugin, target, userId, requestId, signal, onHandlerEnd };
    const outcome = await services.triggerCaller.callTrigger(call, "null");
    if (!outcome) return;
    summary.callCount++;
    if (!outcome.ok) summary.failureCount++;
    // A handler can outlive its deadline, and the next run must not overlap it.
    await handlerEnd;
  }

  const enqueue = createQueue(Math.min(MAX_PARALLEL_USERS, plugin.spec.limits.concurrency));
  const results = await Promise.allSettled(userIds.map((userId) => enqueue(() => runForUser(userId))));
  const rejection = results.find((result) => result.status === "rejected");
  if (rejection) throw rejection.reason;
  if (signal.aborted) summary.outcome = "interrupted";
  else if (summary.outcome === "ok" && summary.failureCount > 0) summary.outcome = "failed";
  return summary;
}

/**
 * Resolves to `undefined` if another run holds the lease or has consumed the occurrence. Otherwise the run has
 * started, and `finished` never rejects.
 */
export async function startScheduleRun(
  services: ScheduleServices,
  options: RunOptions,
): Promise<{ finished: Promise<void> } | undefined> {
  const { db, log, clock, getWallTime } = services;
  const { plugin: { spec }, info: { name }, occurrenceMs } = options;
  const lease = { plugin: spec.dataKey, name, runId: crypto.randomUUID() };
  const [nowMs, acquiredAt] = [getWallTime(), clock.now()];
  if (occurrenceMs !== undefined && nowMs < occurrenceMs) return;
  if (!await acquireScheduleLease(db, lease, { nowMs, expiresAtMs: nowMs + LEASE_MS, occurrenceMs })) return;

  async function runAndRelease(): Promise<void> {
    using heldLease = holdLease(services, lease, acquiredAt);
    const summary = await runCalls(services, options, lease.runId, heldLease.signal);
    await finishScheduleRun(db, lease, summary, getWallTime());
  }
  // The lease then expires, which listings report as an interrupted run.
  const logError = (error: unknown) =>
    log.warn("schedule run interrupted", {
      plugin: spec.name,
      schedule: name,
      error: getErrorMessage(error),
    });
  return { finished: runAndRelease().catch(logError) };
}
