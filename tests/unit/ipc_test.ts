import assert from "node:assert/strict";
import {
  FrameReader,
  FrameTooLargeError,
  FrameWriter,
  ProtocolError,
} from "../../src/protocol/ipc/frames.ts";
import { connectRpc } from "../../src/protocol/ipc/rpc.ts";
import { createStreamTransport } from "../../src/protocol/ipc/transport.ts";

const LIMIT = 8 << 20;

Deno.test("a frame may have 8 MiB, and one that has more leaves the writer as it was", () => {
  const writer = new FrameWriter();
  writer.append(1, 1, "ab", "é".repeat(LIMIT / 2 - 1));
  assert.throws(() => writer.append(1, 2, "abc", "é".repeat(LIMIT / 2 - 1)), FrameTooLargeError);
  assert.equal(writer.length, 12 + LIMIT);
});

Deno.test("a reader refuses an oversized frame by its header alone", () => {
  const consumeHeader = (size) => {
    const reader = new FrameReader();
    new DataView(reader.getFreeSpace().buffer).setUint32(0, size);
    reader.consumeBytes(12, assert.fail);
    return reader.getFreeSpace().length;
  };
  assert.equal(consumeHeader(LIMIT), LIMIT);
  for (const size of [LIMIT + 1, 2 ** 32 - 1]) assert.throws(() => consumeHeader(size), ProtocolError);
});

Deno.test("calls cross in both directions, errors as messages, and all reject once the other side is gone", async () => {
  const [there, back] = [new TransformStream(), new TransformStream()];
  const farEnd = createStreamTransport(there.readable, back.writable);
  const far = connectRpc(createStreamTransport(back.readable, there.writable), {
    double: (text) => text + text,
  });
  const near = connectRpc(farEnd, {
    quadruple: async (text) => await near.double(await near.double(text)),
    fail: () => Promise.reject(new Error("No.")),
    hang: () => new Promise(() => {}),
  });
  assert.equal(await far.quadruple("书".repeat(100_000)), "书".repeat(400_000));
  await assert.rejects(far.fail(), { message: "No." });
  await assert.rejects(far.constructor(), /no method/);
  const hanging = far.hang();
  farEnd.close();
  await assert.rejects(hanging, /has ended/);
  await assert.rejects(far.fail(), /has ended/);
});
