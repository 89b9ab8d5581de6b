/** Starts the occurrences of every registered schedule. Each replica has one, and the database elects who runs. */
import type { Timer } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { ScheduleListing } from "../../protocol/http/triggers.ts";
import { compileCron, type FindOccurrence } from "../../protocol/registration/cron.ts";
import type { ScheduleInfo } from "../../protocol/registration/types.ts";
import { readSchedule, saveSchedule, type ScheduleRow } from "../../storage/triggers/schedules.ts";
import type { CatalogSource, Plugin } from "../plugins/catalog.ts";
import { type ScheduleServices, startScheduleRun } from "./schedule_run.ts";

/** Timers are monotonic, so a long one would miss a change of the wall clock, or a suspension. */
const MAX_DELAY_MS = 30_000;
/** While an occurrence is due and another run holds the lease. */
const LEASE_POLL_MS = 500;
const ERROR_RETRY_MS = 5000;

interface ActiveSchedule {
  plugin: Plugin;
  info: ScheduleInfo;
  findOccurrence: FindOccurrence;
  isSaved: boolean;
  isRemoved: boolean;
  timer?: Timer;
}

const toIsoTime = (timeMs: number) => new Date(timeMs).toISOString();

function toListing({ plugin, info, findOccurrence }: ActiveSchedule, row: ScheduleRow, nowMs: number) {
  const { started_at, finished_at, outcome, call_count, failure_count } = row;
  const running = row.lease_expires_at > nowMs;
  const nextMs = findOccurrence(row.consumed_until);
  return {
    plugin: plugin.spec.name,
    ...info,
    running,
    next_run_at: nextMs === undefined ? null : toIsoTime(nextMs),
    last_run: started_at === null ? null : {
      started_at: toIsoTime(started_at),
      finished_at: finished_at === null ? null : toIsoTime(finished_at),
      outcome: running ? null : outcome ?? "interrupted",
      call_count,
      failure_count,
    },
  } satisfies ScheduleListing;
}

export class Scheduler {
  readonly #services: ScheduleServices;
  readonly #catalogWatch: Disposable;
  readonly #stop = new AbortController();
  readonly #pendingTasks = new Set<Promise<unknown>>();
  /** By plugin and definition, so that a changed schedule is a new one. */
  #schedules = new Map<string, ActiveSchedule>();

  constructor(registry: CatalogSource, services: ScheduleServices) {
    this.#services = services;
    this.#catalogWatch = registry.watchCatalog(() => this.#setPlugins(registry.catalog.plugins));
    this.#setPlugins(registry.catalog.plugins);
  }

  listSchedules(): Promise<ScheduleListing[]> {
    return Promise.all(
      this.#schedules.values().map(async (schedule) =>
        toListing(schedule, await this.#readRow(schedule), this.#services.getWallTime())
      ),
    );
  }

  /** Starts a run that consumes no occurrence. */
  async runNow(pluginName: string, name: string): Promise<"started" | "running" | "unknown"> {
    const schedule = this.#schedules.values()
      .find(({ plugin, info }) => plugin.spec.name === pluginName && info.name === name);
    if (!schedule) return "unknown";
    await this.#readRow(schedule);
    return await this.#startRun(schedule) ? "started" : "running";
  }

  /** Starts no further call, and waits up to `timeoutMs` for those that are running. */
  async stop(timeoutMs: number): Promise<void> {
    this.#catalogWatch[Symbol.dispose]();
    this.#setPlugins([]);
    this.#stop.abort();
    const timeout = Promise.withResolvers<void>();
    const timer = this.#services.clock.setTimeout(timeout.resolve, timeoutMs);
    await Promise.race([Promise.all(this.#pendingTasks), timeout.promise]);
    timer.cancel();
  }

  #setPlugins(plugins: readonly Plugin[]): void {
    const previous = this.#schedules;
    this.#schedules = new Map();
    for (const plugin of plugins) {
      for (const info of plugin.registration.schedules) {
        const key = JSON.stringify([plugin.spec.name, plugin.spec.dataKey, info]);
        this.#schedules.set(key, previous.get(key) ?? this.#addSchedule(plugin, info));
        previous.delete(key);
      }
    }
    for (const schedule of previous.values()) {
      schedule.isRemoved = true;
      schedule.timer?.cancel();
    }
  }

  #addSchedule(plugin: Plugin, info: ScheduleInfo): ActiveSchedule {
    const schedule = { plugin, info, findOccurrence: compileCron(info), isSaved: false, isRemoved: false };
    this.#setTimer(schedule, 0);
    return schedule;
  }

  #setTimer(schedule: ActiveSchedule, delayMs: number): void {
    if (schedule.isRemoved) return;
    const { clock, log } = this.#services;
    const logError = (error: unknown) => {
      const fields = { plugin: schedule.plugin.spec.name, schedule: schedule.info.name };
      log.warn("cannot check a schedule", { ...fields, error: getErrorMessage(error) });
      return ERROR_RETRY_MS;
    };
    schedule.timer = clock.setTimeout(async () => {
      this.#setTimer(schedule, await this.#trackTask(this.#runIfDue(schedule).catch(logError)));
    }, delayMs);
  }

  /** Resolves to the delay until the next check. */
  async #runIfDue(schedule: ActiveSchedule): Promise<number> {
    const row = await this.#readRow(schedule);
    const nowMs = this.#services.getWallTime();
    const occurrenceMs = schedule.findOccurrence(row.consumed_until) ?? Infinity;
    if (occurrenceMs > nowMs) return Math.min(occurrenceMs - nowMs, MAX_DELAY_MS);
    if (row.lease_expires_at > nowMs || schedule.isRemoved) return LEASE_POLL_MS;
    await (await this.#startRun(schedule, occurrenceMs))?.finished;
    return 0;
  }

  async #startRun({ plugin, info }: ActiveSchedule, occurrenceMs?: number) {
    const stopSignal = this.#stop.signal;
    const run = await startScheduleRun(this.#services, { plugin, info, occurrenceMs, stopSignal });
    if (run) this.#trackTask(run.finished);
    return run;
  }

  async #readRow(schedule: ActiveSchedule): Promise<ScheduleRow> {
    const { db, getWallTime } = this.#services;
    const { name, cron, timezone } = schedule.info;
    const key = { plugin: schedule.plugin.spec.dataKey, name };
    while (true) {
      // Saved only once, so that replicas with different versions of the plugin do not keep resetting it.
      const row = schedule.isSaved ? await readSchedule(db, key) : undefined;
      if (row) return row;
      await saveSchedule(db, key, `${cron} ${timezone}`, getWallTime());
      schedule.isSaved = true;
    }
  }

  /** `task` must not reject. */
  #trackTask<Result>(task: Promise<Result>): Promise<Result> {
    this.#pendingTasks.add(task);
    task.then(() => this.#pendingTasks.delete(task));
    return task;
  }
}
