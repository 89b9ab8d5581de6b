/** Writes data of every feature of schema 4 through public commands and routes, and checks a copy of it. */
import assert from "node:assert/strict";
import { createClientEntry, saveSecret } from "./credentials.ts";
import { callLedger, createLedgerConfig } from "./ledger.ts";
import { getPingStatus, obtainTokens, refreshTokens, registerClient } from "./oauth_client.ts";
import { createClient, createHome, getFixturePath, startServer, waitUntil } from "./server.ts";
import { downloadFile, uploadFile } from "./thread_files.ts";
import { createThread, getThread, runThread } from "./threads.ts";
import { createSignedInClient } from "./visitor.ts";

const SECRET_KEY = "5f0c1e7a9b3d4268a1c7e9f20b6d8453c2a4e6f8091b3d5f7a9c0e2d4b6f8a17";
/** Every byte value, in two chunks of storage. */
const BINARY_FILE = Uint8Array.from({ length: 256 * 1024 + 300 }, (_, index) => index % 257);
const USAGE_PATHS = ["user", "model", "plugin"].map((by) => `/api/admin/usage?by=${by}&since=2020-01-01`);

/** `url` selects PostgreSQL. `service` is from `startService`. */
export const createSampleHome = ({ model, service, url = undefined, cron = "0 0 1 1 *" }) =>
  createHome({
    env: { BULKHEAD_SECRET_KEY: SECRET_KEY },
    config: {
      ...url && { storage: { url } },
      model: model.config,
      events: { retention_days: 3650 },
      connections: { tracker: { origins: [service.origin] } },
      plugins: [...createLedgerConfig().plugins, createClientEntry("tracker", service), {
        name: "triggers",
        use: getFixturePath("triggers/triggers.ts"),
        config: { cron },
        permissions: { triggers: ["schedules", "webhooks"] },
      }],
    },
  });

async function readBody(request) {
  const { status, body } = await request;
  assert.ok(status >= 200 && status < 300, `${status} ${JSON.stringify(body)}`);
  return body;
}

const readSchedule = async (user) =>
  (await readBody(user.get("/api/admin/schedules"))).find(({ name }) => name === "tick");
const readEvents = async (user) => (await readBody(user.get("/api/admin/events?since=2020-01-01"))).items;

/** Returns the expected values for `assertSampleData`. The server has stopped by then. */
export async function writeSampleData(home, model) {
  const token = await home.addUser("ada", "--admin");
  await using server = await startServer(home);
  const ada = createClient(server.url, token);
  await readBody(ada.post("/api/admin/users/ada/roles", { grant: ["finance"] }));
  await callLedger(ada, "set", { key: "é", value: "a\0b" });
  await readBody(saveSecret(ada, "tracker", "secret-of-ada"));
  const { client_id } = await readBody(registerClient(server.url));
  const oauthTokens = await obtainTokens(
    server.url,
    await createSignedInClient(server.url, "ada"),
    client_id,
  );
  const { url } = (await readBody(ada.get("/api/webhooks"))).find(({ name }) => name === "own");
  await readBody(ada.post("/api/admin/schedules/triggers/tick/run"));
  await waitUntil(async () => (await readSchedule(ada)).last_run?.outcome === "ok");

  const threadId = await createThread(ada);
  const file = await readBody(uploadFile(ada, threadId, "bytes.bin", BINARY_FILE));
  model.script("The first answer.", "A crème brûlée.");
  await runThread(ada, "Name a dessert", threadId);
  await waitUntil(async () => (await readEvents(ada)).some(({ type }) => type === "model.usage"));
  await runThread(ada, { retry: true }, threadId);
  // Events and usage are written in batches.
  await waitUntil(async () =>
    (await readEvents(ada)).filter(({ type }) => type === "model.usage").length === 2
  );

  const thread = await getThread(ada, threadId);
  const threadPath = `/api/threads/${threadId}`;
  const versionPath = `${threadPath}/versions/${thread.versions[0].version_id}`;
  const responses = {};
  for (const path of ["/api/auth/me", threadPath, `${threadPath}/files`, versionPath, ...USAGE_PATHS]) {
    responses[path] = await readBody(ada.get(path));
  }
  return {
    token,
    oauthTokens,
    threadId,
    filePath: file.path,
    webhookPath: new URL(url).pathname,
    lastRun: (await readSchedule(ada)).last_run,
    events: await readEvents(ada),
    responses,
  };
}

/** Checks all that does not expire. The connection's credential is checked by `assertCredentialWorks`. */
export async function assertSampleData(server, expected) {
  const ada = createClient(server.url, expected.token);
  for (const [path, body] of Object.entries(expected.responses)) {
    assert.partialDeepStrictEqual(await readBody(ada.get(path)), body);
  }
  assert.partialDeepStrictEqual(await readEvents(ada), expected.events);
  assert.deepEqual((await readSchedule(ada)).last_run, expected.lastRun);
  assert.deepEqual(await callLedger(ada, "all"), { "é": "a\0b" });
  assert.deepEqual(
    await (await downloadFile(ada, expected.threadId, expected.filePath)).bytes(),
    BINARY_FILE,
  );
  const { items } = await readBody(ada.get("/api/threads?q=BRULEE"));
  assert.deepEqual(items.map((item) => item.thread_id), [expected.threadId]);
  const { principal } = await readBody(createClient(server.url).post(expected.webhookPath));
  assert.equal(principal.userId, expected.responses["/api/auth/me"].user_id);
}

export async function assertCredentialWorks(server, { token }, service) {
  assert.equal(await service.receiveToken(createClient(server.url, token), "tracker"), "secret-of-ada");
}

export async function assertGrantWorks(server, { oauthTokens }) {
  assert.equal(await getPingStatus(server.url, oauthTokens), 200);
  assert.equal(await getPingStatus(server.url, await readBody(refreshTokens(server.url, oauthTokens))), 200);
}
