import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { findToolName } from "../support/chat.ts";
import { createBuiltinEntry, getNavigationLink, getSurface, runAction } from "../support/iframes.ts";
import { callLedger, createLedgerConfig, readConsistentCounts } from "../support/ledger.ts";
import { API_KEY, startModel } from "../support/model.ts";
import { prepareNginx, SKIP_WITHOUT_NGINX } from "../support/nginx.ts";
import { startOidcProvider } from "../support/oidc.ts";
import { DATABASE_PASSWORD, SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { findGatewayProcess, SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { createClient, createHome, startServer, waitUntil } from "../support/server.ts";
import { answerApproval, startRun } from "../support/threads.ts";
import { getButton, getLink, sendMessage, submitForm, waitForText } from "../support/workspace.ts";

/** In every message, answer, argument and stored value, and so in no log. */
const PAYLOAD = "zirconium";
const METRICS_TOKEN = "scrape-s3cret";
const UPLOAD = "POST /bulkhead/mcp HTTP/1.1\r\nhost: a\r\ncontent-length:";
const SKIP_WITHOUT_CLUSTER = SKIP_WITHOUT_NGINX || SKIP_WITHOUT_POSTGRES || SKIP_WITHOUT_PROCFS;

/** Keeps 12 writers and 4 racing transactions going through `caller` until `stop`, and notes what is acknowledged. */
function startLoad(caller) {
  const load = { keys: [], counts: [], failures: [] };
  let isRunning = true;
  const writers = Promise.all(Array.from({ length: 16 }, async (_, writer) => {
    for (let n = 0; isRunning; n++) {
      const key = `write/${writer}/${n}`;
      const action = writer < 4 ? "count" : "set";
      const { status, body } = await caller.action("test.ledger", action, { key, value: PAYLOAD });
      if (status !== 200) load.failures.push(status);
      else if (action === "count") load.counts.push(body);
      else load.keys.push(key);
    }
  }));
  return Object.assign(load, {
    async advance() {
      const [keys, counts] = [load.keys.length + 150, load.counts.length + 20];
      await waitUntil(() => load.keys.length > keys && load.counts.length > counts, "the load to advance");
    },
    [Symbol.asyncDispose]: () => (isRunning = false, writers),
  });
}

/** Two replicas on one PostgreSQL database, behind nginx under a path prefix, with single sign-on. */
async function startCluster(resources) {
  const database = resources.use(await startPostgres());
  const provider = resources.use(
    await startOidcProvider({ ada: { preferred_username: "ada", groups: ["operators"] } }),
  );
  const model = resources.use(startModel());
  const nginx = resources.use(await prepareNginx());
  provider.serveClient(nginx.url);
  const { storage, plugins } = createLedgerConfig(database.url);
  const config = {
    server: { public_url: nginx.url, trusted_proxies: ["127.0.0.1"], metrics_token: METRICS_TOKEN },
    auth: { password_login: false, oidc: provider.config },
    model: model.config,
    storage,
    plugins: [createBuiltinEntry("bookmarks", { approve: ["search_bookmarks"] }), ...plugins],
  };
  const replicas = [];
  for (let index = 0; index < 2; index++) {
    replicas.push(resources.use(await startServer(resources.use(await createHome({ config })))));
  }
  await nginx.start(...replicas);
  const token = await replicas[0].home.addUser("script");
  const secrets = [
    PAYLOAD,
    API_KEY,
    DATABASE_PASSWORD,
    METRICS_TOKEN,
    provider.config.client_secret,
    token,
  ];
  return { database, model, nginx, replicas, secrets, caller: nginx.client(token) };
}

const test = createBrowserSuite(startCluster, { ignore: SKIP_WITHOUT_CLUSTER });

const readLogs = async ({ replicas, nginx }) =>
  [...replicas.flatMap(({ stdout, stderr }) => [...stdout, ...stderr]), await nginx.readLogs()].join();

/** Waits for `expectedText` in the logs of the replicas and nginx, and asserts that they contain no secret. */
async function assertLogsHaveNoSecret(cluster, expectedText, ...secrets) {
  await waitUntil(
    async () => (await readLogs(cluster)).includes(expectedText),
    `${expectedText} in the logs`,
  );
  const logs = await readLogs(cluster);
  assert.deepEqual([...cluster.secrets, ...secrets].filter((secret) => logs.includes(secret)), []);
}

/** Signs in as ada. Returns the page, its login cookie and the authorization code. */
async function signInWithProvider({ openTab, nginx }) {
  const page = await openTab({ server: nginx, ignoreHTTPSErrors: true });
  await page.getByText("Continue with single sign-on").click();
  const callback = page.waitForRequest(/\/callback\?/);
  await submitForm(page, { Account: "ada" });
  await getLink(page, "Account: ada").waitFor();
  return {
    page,
    cookie: (await page.context().cookies()).find(({ name }) => name === "access_token"),
    code: new URL((await callback).url()).searchParams.get("code"),
  };
}

const getStatuses = (replicas, path) =>
  Promise.all(replicas.map(async ({ url }) => (await createClient(url).get(path)).status));

test("single sign-on sets a cookie for the path prefix, which both replicas accept", async (cluster) => {
  const { cookie, code } = await signInWithProvider(cluster);
  assert.deepEqual([cookie.path, cookie.secure], ["/bulkhead", true]);
  for (const { url } of cluster.replicas) {
    const { body } = await createClient(url).get("/api/auth/me", { cookie: `access_token=${cookie.value}` });
    assert.deepEqual([body.username, body.is_admin], ["ada", true]);
  }
  await assertLogsHaveNoSecret(cluster, "signed in", cookie.value, code);
});

test("an answer streams through nginx", async (cluster) => {
  const { page } = await signInWithProvider(cluster);
  const remainder = Promise.withResolvers();
  cluster.model.script({ text: [`A ${PAYLOAD} crystal`, remainder.promise, " is hard."] });
  await sendMessage(page, `What is ${PAYLOAD}?`);
  await waitForText(page, `A ${PAYLOAD} crystal`).finally(remainder.resolve);
  await waitForText(page.getByRole("log"), "is hard.");
  await getButton(page, "Stop").waitFor({ state: "hidden" });
  await assertLogsHaveNoSecret(cluster, "/runs");
});

test("a plugin page works in an iframe whose ticket both replicas accept", async (cluster) => {
  const { page } = await signInWithProvider(cluster);
  cluster.model.script(`A ${PAYLOAD} crystal is hard.`);
  await sendMessage(page, `What is ${PAYLOAD}?`);
  await waitForText(page.getByRole("log"), "is hard.");
  await getButton(page, "Stop").waitFor({ state: "hidden" });
  await runAction(page, "Bookmarks", "Save last answer");
  await waitForText(page, "Saved to your bookmarks.");
  await getNavigationLink(page, "My bookmarks").click();
  await waitForText(getSurface(page), `A ${PAYLOAD} crystal is hard.`);
  assert.equal(await getSurface(page).locator("body").evaluate(() => origin), "null");
  const iframePath = new URL(page.frames().at(-1).url()).pathname;
  assert.deepEqual(await getStatuses(cluster.replicas, iframePath), [200, 200]);
  await assertLogsHaveNoSecret(cluster, "community.bookmarks", iframePath.split("/").at(-2));
});

test("a token that is created in the page works on both replicas", async (cluster) => {
  const { page } = await signInWithProvider(cluster);
  await getLink(page, "Account: ada").click();
  await submitForm(page, { "Token name": "Script" });
  const token = await page.getByRole("dialog").locator("pre").first().innerText();
  for (const { url } of cluster.replicas) {
    assert.equal((await createClient(url, token).get("/api/auth/me")).body.username, "ada");
  }
  await assertLogsHaveNoSecret(cluster, "/api/auth/tokens", token);
});

for (const [approved, event] of [[true, "tool approved"], [false, "tool denied"]]) {
  test(`an approval's answer passes through nginx, and logs "${event}" once`, async (cluster) => {
    const { caller, model, replicas } = cluster;
    const name = await findToolName(caller, "search_bookmarks");
    model.script({ calls: [{ name, args: { query: PAYLOAD } }] }, ({ results }) => results[0]);
    const run = await startRun(caller, PAYLOAD);
    await answerApproval(caller, run.threadId, (await run.next("approval")).approval, approved);
    assert.match((await run.finished).answer, approved ? /"total":0/ : /denied/);
    await assertLogsHaveNoSecret(cluster, event);
    const entries = replicas.flatMap((replica) => replica.readLogs()).filter(({ message }) =>
      message === event
    );
    assert.deepEqual(entries.map(({ thread_id }) => thread_id), [run.threadId]);
    if (approved) await assertLogsHaveNoSecret(cluster, "tool call");
  });
}

test("/readyz follows a database outage, and /healthz does not", async (cluster) => {
  const { database, replicas } = cluster;
  assert.deepEqual(await getStatuses(replicas, "/readyz"), [200, 200]);
  await database.stop();
  const statuses = [await getStatuses(replicas, "/readyz"), await getStatuses(replicas, "/healthz")];
  await database.start();
  await waitUntil(async () => (await getStatuses(replicas, "/readyz")).every((status) => status === 200));
  assert.deepEqual(statuses, [[503, 503], [200, 200]]);
  await assertLogsHaveNoSecret(cluster, "database");
});

test("nginx passes an oversized body to Bulkhead, and refuses a larger one", async (cluster) => {
  const { caller, nginx } = cluster;
  assert.match((await caller.post("/api/tools/stamp", " ".repeat(1025 * 1024))).body.detail, /exceeds/);
  using connection = await nginx.connect(`${UPLOAD} 3000000\r\n\r\n`);
  const { value } = await connection.readable.getReader().read();
  assert.match(new TextDecoder().decode(value), /^HTTP\/1.1 413/);
  await assertLogsHaveNoSecret(cluster, "request refused");
});

test("nginx hides /metrics", async ({ nginx }) => {
  assert.equal((await nginx.client(METRICS_TOKEN).get("/metrics")).status, 404);
});

test("nginx closes stalled requests", async ({ nginx }) => {
  const openRequests = new Set(["GET /bulkhead/ HTTP/1.1\r\n", `${UPLOAD} 9\r\n\r\n{`]);
  for (const request of openRequests) {
    const { readable } = await nginx.connect(request);
    readable.pipeTo(new WritableStream()).catch(() => {}).then(() => openRequests.delete(request));
  }
  await waitUntil(() => openRequests.size === 0, "nginx to close both connections", 60_000);
});

test("nginx refuses requests past its connection limit", async ({ caller, nginx }) => {
  {
    using connections = new DisposableStack();
    const uploads = Array.from({ length: 256 }, () => nginx.connect(`${UPLOAD} 9\r\n\r\n`));
    for (const connection of await Promise.all(uploads)) connections.use(connection);
    await waitUntil(async () => (await caller.get("/healthz")).status === 429);
  }
  await waitUntil(async () => (await caller.get("/healthz")).status === 200);
});

Deno.test("SIGKILL of a replica under load loses no acknowledged write and no update", {
  ignore: SKIP_WITHOUT_CLUSTER,
}, async () => {
  await using resources = new AsyncDisposableStack();
  const cluster = await startCluster(resources);
  const { caller, replicas } = cluster;
  await using load = startLoad(caller);
  await load.advance();
  assert.deepEqual(load.failures, []);
  for (const { url } of replicas) {
    const { body } = await createClient(url, METRICS_TOKEN).get("/metrics");
    assert.match(body, /^bulkhead_plugin_calls_total{plugin="ledger",kind="action",outcome="ok"} \d\d/m);
  }
  Deno.kill(findGatewayProcess(replicas[0]).pid, "SIGKILL");
  await replicas[0].stop("SIGKILL");
  await load.advance();
  await load[Symbol.asyncDispose]();

  // Only the requests that were in the replica fail, and nginx does not run them again.
  assert.deepEqual(load.failures.filter((status) => status !== 502), []);
  const stored = await callLedger(caller, "all", { prefix: "write/" });
  assert.deepEqual(load.keys.filter((key) => stored[key] !== PAYLOAD), []);
  assert.equal(new Set(load.counts).size, load.counts.length);
  const total = await readConsistentCounts(caller);
  assert(total >= Math.max(...load.counts) && total <= load.counts.length + load.failures.length);
  await replicas[1].stop();
  await assertLogsHaveNoSecret(cluster, "/actions/count");
});
