/**
 * One queue for a run's writes and events. The loop continues during a write, but an event is sent only after the
 * writes queued before it, so every message and delta that a client has received is durable.
 */
import type { Clock, Timer } from "../../lib/async/clock.ts";
import type { ModelWait, RunResult } from "../../protocol/http/threads.ts";
import type { Message } from "../../sdk/types/messages.ts";
import type { Lease, ThreadChange } from "../../storage/threads/lease.ts";
import type { RunUpdates } from "../../storage/threads/run_updates.ts";
import { createDeltaBuffer } from "./delta_buffer.ts";
import type { RunEventPublisher } from "./event_publisher.ts";
import { deriveTitle, type Transcript } from "./transcript.ts";

/**
 * How long a write of messages is deferred. A fast tool's call and result then share one write, which overlaps the
 * model's latency and does not compete with the tool and its hooks for the CPU.
 */
const PUBLISH_DELAY_MS = 10;

interface JournalOptions {
  lease: Lease;
  savePartial: RunUpdates["savePartial"];
  publisher: RunEventPublisher;
  transcript: Transcript;
  clock: Clock;
  getPause(): unknown;
  /** Called when a write fails: with its error, or with none if the lease was lost. */
  onFailure(error?: unknown): void;
}

export type Journal = ReturnType<typeof createJournal>;

export function createJournal(
  { lease, savePartial, publisher, transcript, clock, getPause, onFailure }: JournalOptions,
) {
  let queue = Promise.resolve();
  let isSealed = false;
  let hasFailed = false;
  /** The messages that were published and are not yet queued. */
  let deferredMessages: Message[] | undefined;
  let publishTimer: Timer | undefined;
  const deltaBuffer = createDeltaBuffer(clock, flushWrites);

  function handleFailure(error?: unknown): void {
    hasFailed = true;
    onFailure(error);
  }

  function enqueueStep(step: () => void | Promise<void>): void {
    if (!isSealed) queue = queue.then(() => hasFailed ? undefined : step()).catch(handleFailure);
  }

  function takeDeferredMessages(): ThreadChange["messages"] {
    if (!deferredMessages) return;
    const messages = deferredMessages;
    publishTimer?.cancel();
    deferredMessages = publishTimer = undefined;
    const splice = transcript.diffFromStored(messages);
    const rewritten = splice.from < transcript.offset + transcript.stored.length;
    if (!rewritten && splice.entries.length === 0) return;
    transcript.stored = messages;
    return { ...splice, rewritten, title: transcript.offset === 0 ? deriveTitle(messages) : undefined };
  }

  /** Writes `change`, the deferred messages, the streamed text and the current pause atomically, and then sends their events. */
  function saveChange(change?: ThreadChange): void {
    const splice = takeDeferredMessages();
    const { approvalRequest, approvalDecision, release } = change ?? {};
    const messages = transcript.stored;
    if (release !== undefined) deltaBuffer.endMessage();
    const { deltas, partial } = deltaBuffer.takeDeltas(messages);
    const emitDeltas = () => deltas.forEach(publisher.emitEvent);
    if (!change && !splice) {
      // The answer continues if this write fails. The database may recover before the next message is stored.
      if (deltas.length > 0) enqueueStep(() => savePartial(lease, partial).then(emitDeltas, emitDeltas));
      return;
    }
    const pause = getPause();
    enqueueStep(async () => {
      const title = await lease.write({ ...change, messages: splice, pause, partial });
      if (title === undefined) return handleFailure();
      // Deltas precede their own message, and follow all others.
      if (!partial) emitDeltas();
      publisher.publishUpdate({
        title,
        messages,
        approvals: approvalRequest && [approvalRequest],
        decisions: approvalDecision && [approvalDecision],
        result: release,
      });
      if (partial) emitDeltas();
    });
  }

  /** Resolves when everything queued so far is written, or a write has failed. Never rejects. */
  function flushWrites(): Promise<void> {
    saveChange();
    return queue;
  }

  return {
    saveChange,
    emitDelta: deltaBuffer.addDelta,
    emitModelWait(wait: ModelWait): void {
      saveChange();
      enqueueStep(() => publisher.publishUpdate({ wait }));
    },
    /** Stores and shows the current transcript within `PUBLISH_DELAY_MS`, and before anything that is queued later. */
    publishTranscript(): void {
      deferredMessages = transcript.messages;
      publishTimer ??= clock.setTimeout(saveChange, PUBLISH_DELAY_MS);
    },
    /** Stores the transcript, releases the lease and sends `done`. */
    finishRun(result: RunResult): void {
      deferredMessages = transcript.messages;
      saveChange({ release: result });
    },
    /** Sends the `run` event, unless it was sent or a deferred write will send it. */
    announceRun(): void {
      if (!deferredMessages) enqueueStep(() => publisher.publishUpdate({ title: publisher.getTitle() }));
    },
    flushWrites,
    /** Ignores everything that is queued after this call. */
    sealQueue(): void {
      isSealed = true;
      deltaBuffer.endMessage();
    },
  };
}
