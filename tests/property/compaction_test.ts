import assert from "node:assert/strict";
import * as fc from "fast-check";
import { sumSizes } from "../../src/gateway/context/budget.ts";
import { compactWindow } from "../../src/gateway/context/compaction.ts";
import { getSentBytes } from "../../src/gateway/context/excerpts.ts";
import { getWindowStart } from "../../src/gateway/context/segments.ts";
import { MAX_BATCH_BYTES, splitIntoBatches } from "../../src/gateway/middleware/message_batches.ts";
import { createTranscript } from "../../src/gateway/runs/transcript.ts";
import { assertProperty } from "../support/property.ts";
import { assertPaired } from "../support/threads.ts";

const text = fc.constantFrom(1, 300, 1500, 9000, 60_000).map((length) => "a".repeat(length));
/** A message, and the results of its calls. */
const round = fc.record({ content: text, results: fc.array(text, { maxLength: 12 }) });
const thread = fc.array(round, { minLength: 1, maxLength: 20 }).map((rounds) =>
  rounds.flatMap(({ content, results }, index) => {
    if (results.length % 2 === 0) return [{ id: `${index}`, type: "human", content }];
    const calls = results.map((_, callIndex) => ({ id: `${index}.${callIndex}`, name: "tool", args: {} }));
    return [
      { id: `${index}`, type: "ai", content, tool_calls: calls },
      ...calls.map(({ id, name }, callIndex) => ({
        id,
        type: "tool",
        content: results[callIndex],
        tool_call_id: id,
        name,
      })),
    ];
  })
);
const summary = { id: "summary", type: "human", content: "", summary: { loaded_tools: [] } };

Deno.test("compaction keeps every message, and leaves a paired window within the budget", () =>
  assertProperty(
    fc.asyncProperty(thread, fc.integer({ min: 2000, max: 200_000 }), async (messages, budget) => {
      const transcript = createTranscript([], 0);
      const compacted = await compactWindow(transcript, messages, budget, () => Promise.resolve(summary));
      const kept = compacted.filter((message) => message !== summary);
      assert.deepEqual(kept.map(({ excerpt_bytes: _, ...rest }) => rest), messages);
      const window = compacted.slice(getWindowStart(compacted));
      assertPaired(window);
      const sent = window.filter((message) => message !== summary);
      assert(sumSizes(sent, (message) => getSentBytes(transcript, message)) <= budget);
    }),
  ));

Deno.test("batches keep every message in order, and each is within the limit", () =>
  assertProperty(fc.property(thread, (messages) => {
    const measureMessage = ({ content }) => content.length * 100;
    const batches = splitIntoBatches(messages, measureMessage);
    assert.deepEqual(batches.flat(), messages);
    for (const batch of batches) {
      assert(batch.length > 0 && sumSizes(batch, measureMessage) <= MAX_BATCH_BYTES);
    }
  })));
