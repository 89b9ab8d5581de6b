import assert from "node:assert/strict";
import { createBodyReader } from "../../src/gateway/http/body.ts";
import { createFakeClock } from "../support/fake_clock.ts";

const KIB = 1024;
const LARGE_BYTES = 32 * KIB;

/** `startUpload` reads a body that stalls. Its `status` becomes 200 or the status of the error. */
function createUploadFixture() {
  const clock = createFakeClock();
  const { readBytes } = createBodyReader(clock);
  function startUpload(contentLength, userId = "alice") {
    const upload = { isReading: false, status: undefined, controller: undefined };
    const body = new ReadableStream({
      start: (controller) => void (upload.controller = controller),
      pull: () => void (upload.isReading = true),
    }, { highWaterMark: 0 });
    const headers = contentLength === null ? {} : { "content-length": `${contentLength}` };
    readBytes(new Request("http://localhost", { method: "POST", headers, body }), LARGE_BYTES, userId)
      .then(() => 200, (error) => error.status).then((status) => upload.status = status);
    return upload;
  }
  const startLargeUploads = (count, userId) =>
    Array.from({ length: count }, () => startUpload(LARGE_BYTES, userId));
  return { clock, startUpload, startLargeUploads };
}

const countReading = (uploads) => uploads.filter(({ isReading }) => isReading).length;

for (
  const [kind, contentLength, timeoutMs] of [["small", 10, 10_000], ["large", LARGE_BYTES, 12_000], [
    "chunked",
    null,
    12_000,
  ]]
) {
  Deno.test(`a ${kind} body that stalls gets 408 after ${timeoutMs} ms`, async () => {
    const { clock, startUpload } = createUploadFixture();
    const upload = startUpload(contentLength);
    await clock.advance(timeoutMs);
    assert.equal(upload.status, undefined);
    await clock.advance(2000);
    assert.equal(upload.status, 408);
  });
}

Deno.test("a body whose connection fails gets 400", async () => {
  const { clock, startUpload } = createUploadFixture();
  const upload = startUpload(10);
  upload.controller.error(new Error("reset"));
  await clock.advance(0);
  assert.equal(upload.status, 400);
});

Deno.test("at most 32 large bodies of one user and 128 in total are read at a time", async () => {
  const { clock, startUpload, startLargeUploads } = createUploadFixture();
  const uploadsByUser = [..."abcde"].map((userId) => startLargeUploads(40, userId));
  const smallUpload = startUpload(10, "a");
  await clock.advance(0);
  assert.deepEqual(uploadsByUser.map(countReading), [32, 32, 32, 32, 0]);
  assert.ok(smallUpload.isReading);
});

Deno.test("a completed read passes its slot to a queued body", async () => {
  const { clock, startLargeUploads } = createUploadFixture();
  const uploads = startLargeUploads(34);
  uploads[0].controller.close();
  await clock.advance(0);
  assert.deepEqual([uploads[0].status, uploads[32].isReading, uploads[33].isReading], [200, true, false]);
});

Deno.test("a queued body that times out gets 503, and is never read", async () => {
  const { clock, startLargeUploads } = createUploadFixture();
  const queuedUpload = startLargeUploads(33).at(-1);
  await clock.advance(14_000);
  assert.deepEqual([queuedUpload.status, queuedUpload.isReading], [503, false]);
});

Deno.test("a read that never settles keeps its slot for ten minutes after its timeout", async () => {
  const { clock, startUpload, startLargeUploads } = createUploadFixture();
  startLargeUploads(32);
  await clock.advance(610_000);
  const upload = startUpload(LARGE_BYTES);
  await clock.advance(0);
  assert.ok(!upload.isReading);
  await clock.advance(5000);
  assert.ok(upload.isReading);
});
