import assert from "node:assert/strict";
import * as fc from "fast-check";
import { mapConcurrently } from "../../src/lib/async/map_concurrently.ts";
import { assertProperty } from "../support/property.ts";

const itemIndex = fc.nat(30);
const plan = fc.record({
  turns: fc.array(fc.nat(20), { maxLength: 20 }),
  width: fc.integer({ min: 1, max: 8 }),
  sourceFailsAt: itemIndex,
  workFailsAt: itemIndex,
  leavesAt: itemIndex,
});

Deno.test("mapConcurrently matches sequential mapping, and leaves no call running", () =>
  assertProperty(
    fc.asyncProperty(
      plan,
      async ({ turns: delays, width: concurrency, sourceFailsAt, workFailsAt, leavesAt: breaksAt }) => {
        let running = 0;
        function* generateItems() {
          for (const index of delays.keys()) {
            if (index === sourceFailsAt) throw new Error("source");
            yield index;
          }
        }
        async function mapItem(index) {
          assert.ok(++running <= concurrency);
          for (let tick = 0; tick < delays[index]; tick++) {
            await null;
          }
          running--;
          if (index === workFailsAt) throw new Error("work");
          return index;
        }
        async function* mapSequentially() {
          for (const index of generateItems()) yield await mapItem(index);
        }
        async function collectResults(results) {
          const collected = [];
          try {
            for await (const result of results) if (collected.push(result) > breaksAt) break;
          } catch (error) {
            collected.push(error.message);
          }
          return collected;
        }
        const expected = await collectResults(mapSequentially());
        assert.deepEqual(
          await collectResults(mapConcurrently(generateItems(), concurrency, mapItem)),
          expected,
        );
        assert.equal(running, 0);
      },
    ),
  ));
