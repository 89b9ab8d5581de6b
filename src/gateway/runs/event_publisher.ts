/** Sends a local run's events to its subscribers, and replays its state to a subscriber that joins later. */
import { applyRunEvent, INITIAL_RUN_STATE, type RunState } from "../../protocol/http/run_state.ts";
import type { RunEvent } from "../../protocol/http/threads.ts";
import { createRunEvents, type RunUpdate } from "./run_events.ts";

/** One client's stream. */
export interface RunSubscriber {
  sendEvent(event: RunEvent): void;
  close(): void;
  /** False after either end has closed it. */
  isOpen(): boolean;
}

export type RunEventPublisher = ReturnType<typeof createRunEventPublisher>;

/** `creator` started the run. It gets no replay, because it already has the stored messages. */
export function createRunEventPublisher(
  runId: string,
  { title, ...stored }: Pick<RunState, "messages" | "approvals"> & { title: string },
  creator?: RunSubscriber,
) {
  const subscribers = new Set(creator && [creator]);
  let state: RunState = { ...INITIAL_RUN_STATE, ...stored };
  const getTitle = () => state.title ?? title;

  function getOpenSubscribers(): Set<RunSubscriber> {
    for (const subscriber of subscribers) if (!subscriber.isOpen()) subscribers.delete(subscriber);
    return subscribers;
  }

  function closeSubscribers(): void {
    for (const subscriber of subscribers) subscriber.close();
    subscribers.clear();
  }

  function emitEvent(event: RunEvent): void {
    state = applyRunEvent(state, event);
    for (const subscriber of getOpenSubscribers()) subscriber.sendEvent(event);
    if (event.type === "done") closeSubscribers();
  }

  return {
    emitEvent,
    publishUpdate: (update: RunUpdate) => createRunEvents(runId, state, update).forEach(emitEvent),
    /** `storedTitle` is newer than the run's own if the thread was renamed since the run's last write. */
    addSubscriber(subscriber: RunSubscriber, storedTitle?: string): void {
      for (const event of createRunEvents(runId, undefined, { ...state, title: storedTitle || getTitle() })) {
        subscriber.sendEvent(event);
      }
      subscribers.add(subscriber);
    },
    closeSubscribers,
    hasSubscribers: () => getOpenSubscribers().size > 0,
    getTitle,
    getModelWait: () => state.wait,
  };
}
