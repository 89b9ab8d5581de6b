import assert from "node:assert/strict";
import { createEventStream } from "../../src/gateway/http/event_stream.ts";
import { createResponseBuffers } from "../../src/gateway/http/response_buffer.ts";
import { createFakeClock } from "../support/fake_clock.ts";

const createDelta = (length) => ({ type: "delta", message_id: "m", text: "a".repeat(length) });
const openStream = (clock) => createEventStream(createResponseBuffers(clock)("alice"));
const allowAccess = () => Promise.resolve(true);

Deno.test("a client that stops reading is dropped once 4 MiB are buffered for it", async () => {
  const stream = openStream();
  const response = stream.createResponse(allowAccess);
  let sent = 0;
  for (; stream.isOpen() && sent < 100; sent++) stream.sendEvent(createDelta(100_000));
  assert.equal(sent, 43);
  assert.equal(await response.text(), "");
});

Deno.test("what is written arrives whole, even a write that is larger than the backlog", async () => {
  const buffer = createResponseBuffers()("alice");
  const texts = [6_000_000, 1, 65_535, 65_536, 3].map((length, index) => `${index}é`.repeat(length));
  texts.forEach(buffer.write);
  buffer.close();
  assert(await new Response(buffer.createBody()).text() === texts.join(""));
});

Deno.test("a silent stream sends heartbeats, until its client disconnects", async () => {
  const clock = createFakeClock();
  const stream = openStream(clock);
  const reader = stream.createResponse(allowAccess).body.pipeThrough(new TextDecoderStream()).getReader();
  await clock.advance(10_000);
  assert.match((await reader.read()).value, /^: heartbeat\n\n/);
  await reader.cancel();
  await clock.advance(0);
  assert(!stream.isOpen());
});

Deno.test("one user's unread responses are limited in size, and are dropped after 60 s without a read", async () => {
  const clock = createFakeClock();
  const openBuffer = createResponseBuffers(clock);
  const buffers = Array.from({ length: 9 }, () => openBuffer("alice"));
  for (const buffer of buffers) buffer.write("a".repeat(10_000_000));
  assert.equal(buffers.filter(({ isOpen }) => isOpen()).length, 7);
  assert.throws(() => openBuffer("alice"), { status: 429 });
  assert(openBuffer("bob").isOpen());
  for (const { createBody } of buffers) createBody();
  await clock.advance(61_000);
  assert(buffers.every(({ isOpen }) => !isOpen()));
  assert(openBuffer("alice").isOpen());
});
