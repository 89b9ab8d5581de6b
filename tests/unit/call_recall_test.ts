import assert from "node:assert/strict";
import { setImmediate as nextEventLoopTurn } from "node:timers/promises";
import { CallRecall } from "../../src/gateway/plugins/runtimes/deno/call_recall.ts";
import { isIdInRange } from "../../src/lib/async/pending_requests.ts";
import { Channel } from "../../src/protocol/ipc/channel.ts";
import { createStreamTransport } from "../../src/protocol/ipc/transport.ts";
import { createCallClaimer, createCallCursor, serveRecalls } from "../../src/sandbox/call_cursor.ts";

/** Connects both ends of the recall protocol. `requestRecall` resolves once the watchdog has answered. */
async function connectWatchdog() {
  const [toGateway, toWatchdog] = [new TransformStream(), new TransformStream()];
  const cursor = createCallCursor();
  const ranges = [];
  const hello = Promise.withResolvers();
  serveRecalls(createStreamTransport(toWatchdog.readable, toGateway.writable), "secret", cursor);
  const channel = new Channel(createStreamTransport(toGateway.readable, toWatchdog.writable), {
    onFrame: hello.resolve,
    onClose() {},
    shouldFlush: () => true,
  });
  await hello.promise;
  const recall = new CallRecall(channel, (...range) => ranges.push(range));
  return {
    ranges,
    claimCall: createCallClaimer(cursor),
    requestRecall: (lastCallId = undefined) => (recall.requestRecall(lastCallId), nextEventLoopTurn()),
  };
}

Deno.test("the Worker skips the recalled calls, and starts the next one", async () => {
  const { claimCall, ranges, requestRecall } = await connectWatchdog();
  claimCall(1);
  await requestRecall();
  await requestRecall(3);
  assert.deepEqual(ranges, [[1, 3]]);
  assert.deepEqual([2, 3, 4].map(claimCall), [false, false, true]);
});

Deno.test("nothing is recalled from a Worker that has started a call since the previous request", async () => {
  const { claimCall, ranges, requestRecall } = await connectWatchdog();
  claimCall(1);
  await requestRecall();
  claimCall(2);
  await requestRecall(3);
  assert.deepEqual(ranges, []);
  assert.equal(claimCall(3), true);
});

Deno.test("a range of call IDs wraps around", () => {
  const lastId = 0x3fffffff;
  assert.deepEqual([lastId - 1, lastId, 1, 2].map((id) => isIdInRange(id, lastId - 1, 1)), [
    false,
    true,
    true,
    false,
  ]);
});
