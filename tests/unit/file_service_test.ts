import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { createFileService } from "../../src/gateway/plugins/services/file_service.ts";
import { MAX_FILE_REQUEST_BYTES } from "../../src/protocol/ipc/file_messages.ts";
import { ProtocolError } from "../../src/protocol/ipc/frames.ts";

function createFixture(kind = "tool") {
  const answers = [];
  const channel = { buffered: 0, sendFrame: (_kind, _id, head, body) => answers.push([head, body]) };
  const uploads = [];
  const files = {
    saveArtifact: (_name, source) => uploads[uploads.push(Array.fromAsync(source)) - 1],
    openFile: () => Promise.resolve({ size: 3, readChunks() {} }),
  };
  const call = { id: 1, target: { kind }, input: '{"path":"/a"}', context: { files } };
  const service = createFileService(channel, assert.fail);
  const sendRequest = (operation, text = "") =>
    service.handleRequest(1, call, operation, new TextEncoder().encode(text));
  return { answers, channel, uploads, call, service, sendRequest };
}

Deno.test("a file request that overlaps another, or is too large, is a protocol error", () => {
  const { sendRequest } = createFixture();
  assert.throws(() => sendRequest("append", "x".repeat(MAX_FILE_REQUEST_BYTES + 1)), ProtocolError);
  sendRequest("open", "/a");
  assert.throws(() => sendRequest("open", "/a"), ProtocolError);
});

Deno.test("a hook cannot open a file, even one that its input names", async () => {
  const { answers, sendRequest } = createFixture("hook");
  sendRequest("open", "/a");
  await setImmediate();
  assert.match(answers[0][1], /only to a tool/);
});

Deno.test("an unfinished upload is aborted when its call ends", async () => {
  const { uploads, call, service, sendRequest } = createFixture();
  sendRequest("create", "a");
  await setImmediate();
  service.releaseCall(call);
  assert.equal((await Promise.allSettled(uploads))[0].status, "rejected");
});

Deno.test("a sandbox that does not read gets no file answer until it does", async () => {
  const { answers, channel, service, sendRequest } = createFixture();
  channel.buffered = Infinity;
  sendRequest("open", "/a");
  await setImmediate();
  assert.deepEqual(answers, []);
  service.resumeRequests();
  await setImmediate();
  assert.deepEqual(answers, [["", "3"]]);
});
