import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { startModel } from "../support/model.ts";
import { createClient, createHome, startBulkhead, startServer } from "../support/server.ts";
import { downloadFile, FILE_TOOLS, listFiles, PNG, PNG_BASE64, uploadFile } from "../support/thread_files.ts";
import { createThread, createToolCallReply, getThread, runThread } from "../support/threads.ts";

const MIB = 1024 * 1024;
let model, server, alice;
Deno.test.beforeAll(async () => {
  model = startModel({ max_retries: 0 });
  const models = {
    chat: model.config,
    claude: { ...model.config, provider: "anthropic" },
    blind: { ...model.config, images: false },
  };
  server = await startBulkhead({
    config: { models, plugins: [FILE_TOOLS], limits: { user_storage_mb: 60 } },
  });
  alice = server.as("alice");
});
Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

async function createThreadWithFile(name, body, user = alice) {
  const threadId = await createThread(user);
  return { threadId, ...(await uploadFile(user, threadId, name, body)).body };
}

const callTool = async (threadId, name, args) =>
  (await runThread(alice, { tool: { name, args } }, threadId)).messages.find(({ type }) => type === "tool");
const getSentContent = (index = -1) => model.requests.at(index).body.messages.at(-1).content;

Deno.test("a file of 25 MB goes through an upload, a tool and a download unchanged", async () => {
  const bytes = randomBytes(25 * MIB);
  const { threadId, path, size } = await createThreadWithFile("data.zip", bytes);
  assert.deepEqual([path, size], ["/uploads/data.zip", bytes.length]);
  const { content, files } = await callTool(threadId, "copy_file", { source: { path }, name: "copy.zip" });
  assert.equal(content, '"/artifacts/copy.zip"');
  assert.deepEqual(files, [{ path: "/artifacts/copy.zip", size, media_type: "application/zip" }]);
  assert(bytes.equals(await (await downloadFile(alice, threadId, files[0].path)).bytes()));
  await alice.call("DELETE", `/api/threads/${threadId}`);
});

Deno.test("a tool's file over 25 MB is refused", async () => {
  const { content } = await callTool(undefined, "write_zeros", { size: 25 * MIB + 1 });
  assert.match(content, /at most 25 MB/);
});

Deno.test("an upload without a length is refused past 25 MB, and leaves no file", async () => {
  const threadId = await createThread(alice);
  const body = new Blob([new Uint8Array(25 * MIB + 1)]).stream().pipeThrough(new TransformStream());
  const response = await alice.fetch(`/api/threads/${threadId}/files?name=a`, { method: "POST", body });
  assert.deepEqual([response.status, await response.json()], [413, {
    detail: "A file may have at most 25 MB.",
  }]);
  assert.deepEqual(await listFiles(alice, threadId), []);
});

Deno.test("a download cannot run as a page, a script or a style sheet, and keeps its name", async () => {
  for (const name of ["a.html", "a.svg", "a.js", "a.css", '报告 "1".xhtml']) {
    const { threadId, path } = await createThreadWithFile(name, "<script>alert(1)</script>");
    const response = await downloadFile(alice, threadId, path);
    assert.equal(await response.text(), "<script>alert(1)</script>");
    const getHeader = (key) => response.headers.get(key);
    assert.deepEqual([getHeader("content-type"), getHeader("x-content-type-options")], [
      "text/plain",
      "nosniff",
    ]);
    assert.match(getHeader("content-security-policy"), /^sandbox/);
    assert.match(getHeader("content-disposition"), /^attachment; /);
    assert.equal(decodeURIComponent(getHeader("content-disposition").split("UTF-8''")[1]), name);
  }
});

Deno.test("another user cannot list, read, add or delete a thread's files", async () => {
  const { threadId, path } = await createThreadWithFile("a.txt", "private");
  for (const [method, route] of [["GET", ""], ["GET", "/content"], ["POST", ""], ["DELETE", ""]]) {
    const { status } = await server.as("bob").call(
      method,
      `/api/threads/${threadId}/files${route}?path=${path}&name=b`,
    );
    assert.equal(status, 404);
  }
  assert.deepEqual(await listFiles(alice, threadId), [{ path, size: 7, media_type: "text/plain" }]);
});

Deno.test("a tool cannot read a file whose path is not one of its arguments", async () => {
  const { threadId, path } = await createThreadWithFile("a.txt", "private");
  const { content, is_error } = await callTool(threadId, "read_joined", { segments: path.split("/") });
  assert.equal(is_error, true);
  assert.match(content, /only a file whose path is one of its call's arguments/);
});

Deno.test("a tool has no files outside a conversation", async () => {
  const { body } = await alice.tool("write_zeros", { size: 1 });
  assert.match(body.content, /only to a tool that is called in a conversation/);
});

Deno.test("a tool's concurrent writes are all stored under /artifacts/", async () => {
  const threadId = await createThread(alice);
  const { content } = await callTool(threadId, "write_texts", {
    texts: { "../a.txt": "one", "a.txt": "", "..": "3" },
  });
  const paths = ["/artifacts/a.txt", "/artifacts/a-2.txt", "/artifacts/file"];
  assert.deepEqual(JSON.parse(content), paths);
  const texts = await Promise.all(
    paths.map(async (path) => (await downloadFile(alice, threadId, path)).text()),
  );
  assert.deepEqual(texts, ["one", "", "3"]);
});

Deno.test("the model gets an attachment's path, and reads the file", async () => {
  const { threadId, path } = await createThreadWithFile("tea.csv", "\ufeffname\r\nsencha\r\n");
  model.script(createToolCallReply("read_file", { file_path: path }), ({ results }) => results[0]);
  const { answer } = await runThread(alice, { attachments: [path] }, threadId);
  assert.match(getSentContent(0), /\/uploads\/tea\.csv \(text\/csv/);
  assert.match(answer, /2\tsencha/);
  assert.equal((await getThread(alice, threadId)).values.title, "tea.csv");
});

Deno.test("an attachment that is not a file of the thread is refused", async () => {
  const { path } = await createThreadWithFile("a.txt", "text");
  const { status } = await alice.post(`/api/threads/${await createThread(alice)}/runs`, {
    message: "Hi",
    attachments: [path],
  });
  assert.equal(status, 422);
});

Deno.test("an attached image is sent in each provider's format, unless the model has images: false", async () => {
  const sendImage = async (key) => {
    const { threadId, path } = await createThreadWithFile("a.png", PNG);
    model.script("Seen.");
    await runThread(alice, { message: "Look", attachments: [path], model: key }, threadId);
    return getSentContent();
  };
  assert.equal((await sendImage("chat"))[1].image_url.url, `data:image/png;base64,${PNG_BASE64}`);
  assert.deepEqual((await sendImage("claude"))[1].source, {
    type: "base64",
    media_type: "image/png",
    data: PNG_BASE64,
  });
  assert.match(await sendImage("blind"), /You cannot see this image/);
});

Deno.test("a request whose image is refused is repeated without it", async () => {
  const { threadId, path } = await createThreadWithFile("a.png", PNG);
  model.script({ status: 400, error: "unknown variant `image_url`, expected `text`" }, "I cannot see it.");
  const { answer } = await runThread(alice, { message: "Look", attachments: [path] }, threadId);
  assert.equal(answer, "I cannot see it.");
  assert.match(getSentContent(), /You cannot see this image/);
});

Deno.test("the quota stops uploads and runs until the user deletes something, and a backup keeps files", async () => {
  await using small = await startBulkhead({
    config: { model: model.config, limits: { user_storage_mb: 1 } },
  });
  const { home } = small;
  const bob = small.as("bob");
  const bytes = randomBytes(MIB - 100_000);
  const { threadId, path } = await createThreadWithFile("a.bin", bytes, bob);
  model.script("Long.", "Again.");
  const { threadId: longId } = await runThread(bob, "x".repeat(150_000));
  for (
    const response of [
      await uploadFile(bob, threadId, "b", "b"),
      await bob.post(`/api/threads/${threadId}/runs`, { message: "Hi" }),
    ]
  ) {
    assert.equal(response.status, 413);
    assert.match(response.body.detail, /limits\.user_storage_mb/);
  }
  await bob.call("DELETE", `/api/threads/${longId}`);
  assert.equal((await runThread(bob, "Hi", threadId)).answer, "Again.");

  await home.run(["backup", "backup"]);
  await using restoredHome = await createHome({ config: {} });
  await restoredHome.run(["restore", join(home.cwd, "backup")]);
  await using restored = await startServer(restoredHome);
  assert(
    bytes.equals(await (await downloadFile(createClient(restored.url, bob.token), threadId, path)).bytes()),
  );
});
