/** A run does not read the messages before its thread's last summary, but a `messages` event has a page of them. */
import type { Message } from "../../sdk/types/messages.ts";
import type { RunSubscriber } from "./event_publisher.ts";
import { createMessagesEvent } from "./run_events.ts";

/** Adds the earlier messages to each `messages` event, and keeps the order of events while they are read. */
export function prependEarlierMessages(
  subscriber: RunSubscriber,
  readEarlierPage: () => Promise<{ start: number; messages: Message[] }>,
  onError: (error: unknown) => void,
): RunSubscriber {
  let queue = Promise.resolve();

  function enqueueStep(step: () => void | Promise<void>): void {
    queue = queue.then(() => subscriber.isOpen() ? step() : undefined).catch((error) => {
      onError(error);
      subscriber.close();
    });
  }

  return {
    sendEvent: (event) =>
      enqueueStep(async () => {
        if (event.type !== "messages") return subscriber.sendEvent(event);
        const { start, messages } = await readEarlierPage();
        subscriber.sendEvent(createMessagesEvent(messages.concat(event.messages), start));
      }),
    close: () => enqueueStep(() => subscriber.close()),
    isOpen: () => subscriber.isOpen(),
  };
}
