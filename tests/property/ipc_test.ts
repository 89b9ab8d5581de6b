import assert from "node:assert/strict";
import * as fc from "fast-check";
import { FrameReader, FrameWriter, ProtocolError } from "../../src/protocol/ipc/frames.ts";
import { createRemoteRecordStore, parseStoreRequest } from "../../src/protocol/ipc/store_messages.ts";
import { createMemoryRecordStore } from "../../src/sandbox/host/store/memory_records.ts";
import { createStore } from "../../src/sandbox/host/store/store.ts";
import { assertProperty } from "../support/property.ts";

const text = fc.string({ unit: "binary" });
const chunkSizes = fc.array(fc.integer({ min: 1, max: 40_000 }), { minLength: 1 });

function readFrames(bytes, sizes) {
  const reader = new FrameReader();
  const frames = [];
  for (let offset = 0, readCount = 0; offset < bytes.length; readCount++) {
    const chunk = bytes.subarray(
      offset,
      offset + Math.min(sizes[readCount % sizes.length], reader.getFreeSpace().length),
    );
    assert.ok(chunk.length > 0, "The reader has no room.");
    reader.getFreeSpace().set(chunk);
    reader.consumeBytes(chunk.length, (frame) => frames.push({ ...frame, body: Buffer.from(frame.body) }));
    offset += chunk.length;
  }
  return { frames, partial: reader.hasPartialFrame };
}

Deno.test("frames arrive as they were sent, however the bytes are split", async () => {
  const body = fc.oneof(
    fc.uint8Array(),
    text,
    fc.tuple(text, fc.nat(4000)).map(([unit, times]) => unit.repeat(times)),
  );
  const frame = fc.record({
    kind: fc.nat(255),
    id: fc.nat(2 ** 32 - 1),
    head: text.map((head) => `h${head}`),
    body,
  }, { noNullPrototype: true });
  await assertProperty(fc.property(fc.array(frame), chunkSizes, (frames, sizes) => {
    const writer = new FrameWriter();
    for (const { kind, id, head, body } of frames) writer.append(kind, id, head, body);
    const sent = frames.map((each) => ({ ...each, body: Buffer.from(each.body) }));
    assert.deepEqual(readFrames(writer.getBytes(), sizes), { frames: sent, partial: false });
  }));
});

Deno.test("any bytes give frames that fit in them, or a protocol error", async () => {
  const bytes = fc.array(fc.oneof({ arbitrary: fc.constant(0), weight: 4 }, fc.nat(20), fc.nat(255)), {
    size: "large",
  });
  await assertProperty(fc.property(bytes, chunkSizes, (values, sizes) => {
    try {
      const { frames } = readFrames(Uint8Array.from(values), sizes);
      assert.ok(frames.reduce((sum, { body }) => sum + 12 + body.length, 0) <= values.length);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
    }
  }));
});

const key = fc.string({ unit: fc.constantFrom("a", "b", "\n", "\uffff", "🔖"), minLength: 1, maxLength: 2 });
const write = fc.tuple(
  key,
  fc.option(fc.oneof(fc.constantFrom("Ab", "a\nb", "\0\ud800"), fc.nat()), { nil: undefined }),
);
const query = fc.record({
  prefix: fc.constantFrom("", "a"),
  search: fc.constantFrom("", "aB"),
  reverse: fc.boolean(),
  limit: fc.integer({ min: 1, max: 4 }),
});

async function listAllPages(store, options) {
  const items = [];
  for (let cursor = ""; cursor !== null;) {
    const page = await store.list({ ...options, cursor });
    assert.ok(page.items.length === options.limit || page.cursor === null, "A page ended early.");
    items.push(...page.items.map(({ key, value }) => [key, value]));
    cursor = page.cursor;
  }
  return items;
}

Deno.test("over IPC, a transaction lists its own writes just as they read once committed", async () => {
  await assertProperty(
    fc.asyncProperty(fc.array(write), fc.array(write), query, async (before, during, options) => {
      const records = createMemoryRecordStore();
      const store = createStore(
        createRemoteRecordStore((operation, message) => parseStoreRequest(operation, message)(records)),
      );
      const applyWrites = async (target, writes) => {
        for (const [key, value] of writes) {
          await (value === undefined ? target.delete(key) : target.set(key, value));
        }
      };
      const expected = [...new Map([...before, ...during])]
        .filter(([key, value]) =>
          value !== undefined && key.startsWith(options.prefix) && (!options.search || value === "Ab")
        )
        .sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)) * (options.reverse ? -1 : 1));
      await applyWrites(store, before);
      assert.deepEqual(
        await store.transaction((tx) => applyWrites(tx, during).then(() => listAllPages(tx, options))),
        expected,
      );
      assert.deepEqual(await listAllPages(store, options), expected);
    }),
  );
});

Deno.test("whatever a sandbox sends as a commit, only what it can keep reaches the database", async () => {
  const any = fc.oneof(key, fc.constantFrom("", "\0", "\ud800", null, 0, 0.5), fc.jsonValue({ maxDepth: 1 }));
  const envelope = fc.tuple(
    fc.array(fc.tuple(any, any), { maxLength: 1 }),
    fc.option(any, { freq: 1 }),
    fc.array(any, { maxLength: 2 }),
  );
  await assertProperty(
    fc.asyncProperty(
      envelope,
      fc.array(fc.oneof(fc.json(), text, fc.constant("\0")), { maxLength: 2 }),
      async (head, values) => {
        const work = await Promise.try(
          parseStoreRequest,
          "commit",
          [JSON.stringify(head), ...values].join("\n"),
        ).catch(() => {});
        await work?.({
          commit({ reads, writes }) {
            for (const [key] of [...reads, ...writes]) {
              assert.ok(key.length > 0 && key.isWellFormed() && !key.includes("\0"));
            }
            for (const [, version] of reads) assert.ok(Number.isInteger(version));
            for (const [, json] of writes) assert.doesNotMatch(json ?? "", /[\0\n]/);
            return "committed";
          },
        });
      },
    ),
  );
});
