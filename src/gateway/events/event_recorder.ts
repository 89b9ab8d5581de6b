import type { Clock } from "../../lib/async/clock.ts";
import type { Log } from "../../lib/log/log.ts";
import type { NewEvent } from "../../protocol/events.ts";
import type { Database } from "../../storage/database.ts";
import { EventMetrics } from "../telemetry/event_metrics.ts";
import { BatchWriter } from "./batch_writer.ts";
import { FailureLimiter } from "./failure_limiter.ts";
import type { Events, GatewayEvent, ModelUsageEvent, ToolCallEvent } from "./types.ts";

export function logToolEvent(log: Log, message: string, event: ToolCallEvent): void {
  log.info(message, {
    request_id: event.requestId,
    user_id: event.userId,
    thread_id: event.threadId,
    tool: event.target,
    plugin: event.plugin,
    via: event.via,
    outcome: event.outcome,
    duration_ms: event.durationMs,
  });
}

function logModelUsage(log: Log, event: ModelUsageEvent): void {
  const { requestId, userId, threadId, modelName, usage, isEstimated } = event;
  log.info("model usage", {
    request_id: requestId,
    user_id: userId,
    thread_id: threadId,
    model_name: modelName,
    ...usage,
    estimated: isEstimated || undefined,
  });
}

function logEvent(
  log: Log,
  { type, requestId, userId, plugin, target, outcome = "ok", detail, via }: NewEvent,
) {
  log.info("event", { type, request_id: requestId, user_id: userId, plugin, target, outcome, detail, via });
}

/** The one emission point. It feeds the log, the metrics, the stored event log and usage. */
export class EventRecorder implements Events {
  readonly metrics = new EventMetrics();
  readonly #log: Log;
  readonly #writer: BatchWriter;
  readonly #limiter: FailureLimiter;
  readonly #getTime: () => number;

  /** `getTime` returns Unix milliseconds. */
  constructor(db: Database, log: Log, clock: Clock, getTime = Date.now) {
    this.#log = log;
    this.#getTime = getTime;
    this.#writer = new BatchWriter(db, log, clock);
    this.#limiter = new FailureLimiter(clock, (summary) => {
      const time = getTime();
      logEvent(log, summary);
      this.#writer.getBatch(time).addEvent(summary, time);
    });
  }

  emit(event: GatewayEvent): void {
    const isAdmitted = this.#limiter.admitEvent(event);
    const time = this.#getTime();
    const batch = this.#writer.getBatch(time);
    if (isAdmitted) batch.addEvent(event, time);
    batch.addUsage(event);
    this.metrics.countEvent(event);
    if (event.type === "tool.call") {
      logToolEvent(this.#log, "tool call", event);
    } else if (event.type === "model.usage") {
      this.metrics.addModelUsage(event.usage);
      logModelUsage(this.#log, event);
    } else if (isAdmitted && event.type !== "action.call") {
      // An action has no log line, which would cost more than the rest of its recording.
      logEvent(this.#log, event);
    }
  }

  /** Passes an event that is already stored to the log and the metrics. */
  reportCommittedEvent(event: NewEvent): void {
    this.metrics.countEvent(event);
    logEvent(this.#log, event);
  }

  flush(): Promise<void> {
    return this.#writer.flush();
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#limiter.reportSummaries();
    return this.#writer.close();
  }
}
