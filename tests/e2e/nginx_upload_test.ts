import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { prepareNginx, SKIP_WITHOUT_NGINX } from "../support/nginx.ts";
import { startBulkhead } from "../support/server.ts";
import { createThread } from "../support/threads.ts";
import { downloadFile } from "../support/thread_files.ts";

Deno.test("a file of 25 MB passes through deploy/nginx.conf in both directions", {
  ignore: SKIP_WITHOUT_NGINX,
}, async () => {
  await using nginx = await prepareNginx();
  await using server = await startBulkhead({
    config: { server: { public_url: nginx.url, trusted_proxies: ["127.0.0.1"] } },
  });
  await nginx.start(server, server);
  const user = nginx.client(await server.home.addUser("script"));
  const threadId = await createThread(user);
  const bytes = randomBytes(25 * 1024 * 1024);
  const response = await user.fetch(`/api/threads/${threadId}/files?name=large.bin`, {
    method: "POST",
    body: bytes,
  });
  assert.equal((await response.json()).size, bytes.length);
  const download = await downloadFile(user, threadId, "/uploads/large.bin");
  assert(Buffer.from(await download.arrayBuffer()).equals(bytes));
});
