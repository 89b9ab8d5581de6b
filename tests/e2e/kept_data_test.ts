/** The files in schema_3/ were written by version 0.1.0. Never regenerate them: add a directory for a later schema. */
import assert from "node:assert/strict";
import users from "../fixtures/storage/schema_3/contents.ts";
import { callLedger, createLedgerConfig } from "../support/ledger.ts";
import { startModel } from "../support/model.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { createClient, createHome, getFixturePath, PASSWORD, startServer } from "../support/server.ts";
import { downloadFile } from "../support/thread_files.ts";
import { answerApproval, getThread, joinRun, runThread } from "../support/threads.ts";

const getSchema3Path = (name) => getFixturePath(`storage/schema_3/${name}`);

async function assertDataIntact(url, loadData) {
  await using model = startModel();
  await using home = await createHome({ config: { ...createLedgerConfig(url), model: model.config } });
  await loadData(home);
  await using server = await startServer(home, { tokens: { ada: users.ada.token, zoe: users.zoe.token } });

  for (const [username, { me, store, thread: { id, ...values } }] of Object.entries(users)) {
    const user = server.as(username);
    assert.partialDeepStrictEqual((await user.get("/api/auth/me")).body, me);
    assert.equal(
      (await createClient(server.url).post("/api/auth/login", { username, password: PASSWORD })).status,
      200,
    );
    assert.deepEqual(await callLedger(user, "all"), store);
    assert.deepEqual(await callLedger(user, "all", { shared: true }), { motd: "for everyone" });
    assert.deepEqual((await user.get("/api/threads")).body.items.map((item) => item.thread_id), [id]);
    assert.partialDeepStrictEqual((await getThread(user, id)).values, values);
    const { items } =
      (await user.get(`/api/threads?q=${encodeURIComponent(values.messages[0].content)}`)).body;
    assert.deepEqual(items.map((item) => item.thread_id), [id]);
  }
  assert.deepEqual((await server.as("zoe").get("/api/threads?q=saved")).body.items, []);
  assert.equal(
    await (await downloadFile(server.as("ada"), users.ada.thread.id, "/plan.md")).text(),
    "Café\n",
  );

  model.script({ calls: [{ name: "read_file", args: { file_path: "/plan.md" } }] }, "Read.");
  await runThread(server.as("ada"), "Read the plan", users.ada.thread.id);
  assert.match(model.requests[1].results.at(-1), /Café/);

  const zoe = server.as("zoe");
  const pausedThreadId = users.zoe.thread.id;
  model.script("Stamped.");
  await answerApproval(zoe, pausedThreadId, (await getThread(zoe, pausedThreadId)).approvals[0], true);
  assert.equal((await (await joinRun(zoe, pausedThreadId)).finished).answer, "Stamped.");
  assert.match(model.requests[0].results[0], /stamped/);
  assert.equal(await callLedger(zoe, "count"), 3);
}

const restoreBackup = (home) => home.run(["restore", getSchema3Path("bulkhead.backup")]);

Deno.test("a database of schema 3 opens, with all its data", () =>
  assertDataIntact(
    undefined,
    async (home) => home.write("db/bulkhead.sqlite", await Deno.readFile(getSchema3Path("bulkhead.sqlite"))),
  ));

Deno.test("a backup of schema 3 restores into SQLite, with all its data", () =>
  assertDataIntact(undefined, restoreBackup));

Deno.test(
  "a backup of schema 3 restores into PostgreSQL, with all its data",
  { ignore: SKIP_WITHOUT_POSTGRES },
  async () => {
    await using cluster = await startPostgres();
    await assertDataIntact(cluster.url, restoreBackup);
  },
);
