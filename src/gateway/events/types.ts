import type { EventType, NewEvent } from "../../protocol/events.ts";
import type { StepUsage } from "../../sdk/types/messages.ts";
import type { EventMetrics } from "../telemetry/event_metrics.ts";

export interface ToolCallEvent extends NewEvent {
  type: "tool.call";
  threadId?: string;
  durationMs: number;
}

export interface ModelUsageEvent extends NewEvent {
  type: "model.usage";
  threadId?: string;
  /** The provider's name for the model. */
  modelName: string;
  usage: StepUsage;
  /** The provider reported no usage, so the counts are estimated from sizes in bytes. */
  isEstimated?: boolean;
}

interface OtherEvent extends NewEvent {
  type: Exclude<EventType, "tool.call" | "model.usage">;
}

export type GatewayEvent = ToolCallEvent | ModelUsageEvent | OtherEvent;

export interface Events {
  readonly metrics: EventMetrics;
  /**
   * Passes `event` to the log and the metrics now, and to the event log and usage within 1 s. Never throws. An event
   * that describes a write belongs in that write instead: see `buildEventInsert`.
   */
  emit(event: GatewayEvent): void;
  /** Resolves once every event so far is stored, or an attempt to store one has failed. Never rejects. */
  flush(): Promise<void>;
}
