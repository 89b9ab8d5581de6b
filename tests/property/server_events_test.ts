import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseServerEvents } from "../../src/gateway/models/server_events.ts";
import { assertProperty } from "../support/property.ts";

function createByteStream(text, chunkLength) {
  const bytes = new TextEncoder().encode(text);
  let offset = 0;
  return new ReadableStream({
    type: "bytes",
    pull(controller) {
      if (offset < bytes.length) return controller.enqueue(bytes.slice(offset, offset += chunkLength));
      controller.close();
      controller.byobRequest?.respond(0);
    },
  });
}

Deno.test("a provider's events keep their text and order, whatever their line endings and chunks", () => {
  const texts = fc.array(fc.string({ unit: "binary" }), { maxLength: 4 });
  const lineEnding = fc.constantFrom("\n", "\r\n", "\r");
  return assertProperty(
    fc.asyncProperty(
      texts,
      lineEnding,
      fc.integer({ min: 1, max: 50 }),
      async (texts, lineEnding, chunkLength) => {
        const expected = texts.map((text) => ({ text }));
        const events = expected.map((event) => `: comment\ndata: ${JSON.stringify(event)}\n\n`);
        const text = `${events.join("")}data: [DONE]\n\ndata: {}\n\n`.replaceAll("\n", lineEnding);
        let keepAliveCount = 0;
        const actual = await Array.fromAsync(
          parseServerEvents(createByteStream(text, chunkLength), () => keepAliveCount++),
        );
        assert.deepEqual([actual, keepAliveCount], [expected, expected.length]);
      },
    ),
  );
});
