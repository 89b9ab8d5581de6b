import type { Clock, Timer } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { Log } from "../../lib/log/log.ts";
import { type Database, type Statement, StorageUnavailableError } from "../../storage/database.ts";
import { EventBatch } from "./event_batch.ts";

/** Half of the 1 s within which an event is stored. The other half is for the write. */
const FLUSH_DELAY_MS = 500;
/** The most that is kept in memory during an outage of the database. Later batches are dropped. */
const MAX_QUEUED_EVENTS = 250_000;
const MAX_QUEUED_BATCHES = 5000;
/** For errors other than an outage, such as a foreign key to a user who is being removed. */
const MAX_FAILURES = 3;

interface QueuedBatch {
  statements: Statement[];
  eventCount: number;
  failureCount: number;
}

/** Collects events in batches, and writes those in order. A batch that fails is retried. */
export class BatchWriter {
  readonly #db: Database;
  readonly #log: Log;
  readonly #clock: Clock;
  readonly #queue: QueuedBatch[] = [];
  #openBatch: EventBatch | undefined;
  #timer: Timer | undefined;
  #runningWrite = Promise.resolve();
  /** The write that starts after `#runningWrite`. Flushes share it until then. */
  #nextWrite: Promise<void> | undefined;
  #isClosed = false;

  constructor(db: Database, log: Log, clock: Clock) {
    this.#db = db;
    this.#log = log;
    this.#clock = clock;
  }

  /** Returns the batch for an event at `time`, and schedules its write. */
  getBatch(time: number): EventBatch {
    if (this.#openBatch?.acceptsTime(time)) return this.#openBatch;
    this.#enqueueOpenBatch();
    this.#scheduleFlush();
    return this.#openBatch = new EventBatch(time);
  }

  flush(): Promise<void> {
    this.#timer = void this.#timer?.cancel();
    return this.#nextWrite ??= this.#runningWrite.then(() => {
      this.#nextWrite = undefined;
      this.#enqueueOpenBatch();
      return this.#runningWrite = this.#writeQueuedBatches();
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.flush();
    if (this.#queue.length > 0) this.#logDroppedEvents(this.#countQueuedEvents(), "the gateway is stopping");
  }

  #scheduleFlush(): void {
    if (!this.#isClosed) this.#timer ??= this.#clock.setTimeout(() => this.flush(), FLUSH_DELAY_MS);
  }

  #countQueuedEvents(): number {
    return this.#queue.reduce((sum, { eventCount }) => sum + eventCount, 0);
  }

  #logDroppedEvents(eventCount: number, reason: string): void {
    this.#log.error("events were not stored", { event_count: eventCount, reason });
  }

  #enqueueOpenBatch(): void {
    const batch = this.#openBatch;
    this.#openBatch = undefined;
    if (!batch) return;
    const { eventCount } = batch;
    if (this.#queue.length >= MAX_QUEUED_BATCHES || this.#countQueuedEvents() >= MAX_QUEUED_EVENTS) {
      return this.#logDroppedEvents(eventCount, "too many events are waiting for the database");
    }
    const statements = batch.buildStatements();
    if (statements.length > 0) this.#queue.push({ statements, eventCount, failureCount: 0 });
  }

  async #writeQueuedBatches(): Promise<void> {
    for (let batch; (batch = this.#queue[0]); this.#queue.shift()) {
      try {
        // A failed guard means that an attempt which seemed to fail had been committed.
        await this.#db.write(batch.statements);
      } catch (error) {
        if (error instanceof StorageUnavailableError || ++batch.failureCount < MAX_FAILURES) {
          return this.#scheduleFlush();
        }
        this.#logDroppedEvents(batch.eventCount, getErrorMessage(error));
      }
    }
  }
}
