/** The hosted entry as Deno Deploy documents its runtime: Deno 2.5.0, no flags, and SIGKILL 5 s after SIGINT. */
import assert from "node:assert/strict";
import {
  buildHostedEntry,
  createAdminClient,
  fetchOutdatedDeno,
  OUTDATED_DENO_VERSION,
} from "../support/hosted.ts";
import { startModel } from "../support/model.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import {
  inspectProcess,
  listChildProcesses,
  listSandboxProcesses,
  SKIP_WITHOUT_PROCFS,
} from "../support/processes.ts";
import { createClient, createHome, waitUntil } from "../support/server.ts";
import { createThread, getThread } from "../support/threads.ts";

Deno.test(`on a host with Deno ${OUTDATED_DENO_VERSION}`, {
  ignore: SKIP_WITHOUT_POSTGRES || SKIP_WITHOUT_PROCFS,
}, async (t) => {
  await using database = await startPostgres();
  await using model = startModel();
  await using home = await createHome({
    config: {
      server: { public_url: "https://app.example.com" },
      storage: { url: database.url },
      model: model.config,
      plugins: [{ use: "builtin:notes", config: { enabled: true } }],
    },
  });
  const startHosted = await buildHostedEntry(home, await fetchOutdatedDeno());
  await using server = await startHosted();
  const admin = await createAdminClient(server);
  const [child] = listChildProcesses(server.pid);

  await t.step("the workspace is served, and sandboxes run on the tested Deno", async () => {
    const script = await admin.get((await admin.get("/")).body.match(/\/static\/\w+\/main\.js/)[0]);
    assert.match(script.body, /import/);
    assert.equal((await admin.get("/api/plugins")).body.length, 1);
    const [sandbox] = listSandboxProcesses(child);
    assert.match(await Deno.readLink(`/proc/${sandbox.pid}/exe`), /\/dist\/deno-[\d.]+$/);
  });

  let threadId;
  await t.step("SIGINT ends an answer that is streaming, and the server exits by itself", async () => {
    model.script({ text: ["The start", new Promise(() => {})] });
    threadId = await createThread(admin);
    const response = await admin.fetch(`/api/threads/${threadId}/runs`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ message: "Go" }),
    });
    let events = "";
    let stopped;
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      if ((events += text).includes("The start")) stopped ??= server.stop("SIGINT");
    }
    assert.match(events, /The server shut down during this run/);
    assert.equal((await stopped).code, 0);
  });

  await t.step(
    "the next instance has the thread, and its server ends when the entry process is killed",
    async () => {
      await using next = await startHosted();
      assert.equal((await getThread(createClient(next.url, admin.token), threadId)).status, "idle");
      const [{ pid }] = listChildProcesses(next.pid);
      await next.stop("SIGKILL");
      await waitUntil(() => !inspectProcess(pid));
    },
  );
});
