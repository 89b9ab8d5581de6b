/** Merges consecutive text deltas, because most of an event's cost does not depend on its length. */
import type { Clock } from "../../lib/async/clock.ts";
import type { JsonObject } from "../../lib/json/parse.ts";

/** In UTF-16 units. A merged event that reaches this length is passed on before its interval has ended. */
const MAX_MERGED_LENGTH = 16_384;

/** The text of an event that has no other content, which is `fields[key]`. */
export interface TextDelta {
  /** Deltas are merged only if they have the same `blockId` and `key`. */
  blockId?: unknown;
  fields: JsonObject;
  key: string;
}

export interface MergeOptions {
  findTextDelta(event: JsonObject): TextDelta | undefined;
  /** The minimum time between two text deltas. */
  getIntervalMs(): number;
  clock: Clock;
}

/** Delays only a delta that follows another within the interval. Any other event, or an error, ends the delay. */
export async function* mergeTextDeltas(
  events: AsyncGenerator<JsonObject>,
  { findTextDelta, getIntervalMs, clock }: MergeOptions,
): AsyncGenerator<JsonObject> {
  /** The read that ended the last merge. */
  let lookahead: ReturnType<typeof events.next> | undefined;
  let dueMs = -Infinity;

  function findNonEmptyDelta(event: JsonObject): TextDelta | undefined {
    const delta = findTextDelta(event);
    const text = delta?.fields[delta.key];
    return typeof text === "string" && text !== "" ? delta : undefined;
  }

  async function appendFollowingDeltas({ blockId, fields, key }: TextDelta): Promise<void> {
    const due = Promise.withResolvers<undefined>();
    const timer = clock.setTimeout(() => due.resolve(undefined), dueMs - clock.now());
    while ((fields[key] as string).length < MAX_MERGED_LENGTH) {
      lookahead = events.next();
      // A rejection is thrown when `lookahead` is awaited again.
      const result = await Promise.race([lookahead, due.promise]).catch(() => undefined);
      const following = result?.done === false && findNonEmptyDelta(result.value);
      if (!following || following.blockId !== blockId || following.key !== key) break;
      fields[key] += following.fields[key] as string;
      lookahead = undefined;
    }
    timer.cancel();
  }

  try {
    while (true) {
      const { done, value: event } = await (lookahead ?? events.next());
      lookahead = undefined;
      if (done) return;
      const delta = findNonEmptyDelta(event);
      if (delta) {
        if (clock.now() < dueMs) await appendFollowingDeltas(delta);
        dueMs = clock.now() + getIntervalMs();
      }
      yield event;
    }
  } finally {
    await events.return(undefined);
  }
}
