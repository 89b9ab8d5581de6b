/** The memory of the hosted entry's whole process tree, against the 512 MB of a host like Deno Deploy. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { createClientEntry, saveSecret, startService } from "../support/credentials.ts";
import { buildHostedEntry, createAdminClient, fetchOutdatedDeno } from "../support/hosted.ts";
import { createHome } from "../support/server.ts";
import { connectMcp, REVISIONS } from "../support/tools.ts";
import { createBookmark } from "./data.ts";
import { startCluster } from "./deployment.ts";
import { runWrk } from "./measure.ts";
import { measurePeakMemory } from "./process_tree.ts";
import { startPacedModel, streamAnswer } from "./streams.ts";
import { createLargestFile, createTransferSteps } from "./transfers.ts";

const LIMIT_MB = 512;
const STREAM_COUNT = 20;

function buildConfig(cluster, model, service) {
  return {
    server: { public_url: "https://app.example.com" },
    storage: { url: cluster.url },
    model,
    connections: { team: { origins: [service.origin], scope: "shared" } },
    plugins: [
      ...["notes", "bookmarks"].map((name) => ({ name, use: `builtin:${name}`, config: { enabled: true } })),
      createClientEntry("team", service),
    ],
  };
}

/** The phases run in order on one server, so each includes the memory that the earlier ones retain. */
async function createPhases(server, service) {
  const admin = await createAdminClient(server);
  const headers = { authorization: `Bearer ${admin.token}` };
  const loadAction = (path, payload) =>
    runWrk({
      url: `${server.url}/api/plugins/${path}`,
      headers,
      body: JSON.stringify(payload),
      connections: 16,
    });
  const loadPlugins = () =>
    Promise.all([
      loadAction("community.bookmarks/actions/save", createBookmark(0)),
      loadAction("community.bookmarks/actions/search", { query: "needle" }),
      loadAction("team/actions/request", {}),
    ]);
  const streamAnswers = () => Promise.all(Array.from({ length: STREAM_COUNT }, () => streamAnswer(admin)));
  async function transferFile() {
    for (const step of Object.values(createTransferSteps([admin], createLargestFile()))) await step();
  }
  return {
    async "workspace, MCP and a credential"() {
      const page = await admin.get("/");
      assert.equal((await admin.get(page.body.match(/\/static\/\w+\/main\.js/)[0])).status, 200);
      await using mcp = await connectMcp(server, admin, REVISIONS.at(-1));
      await mcp.listTools();
      await saveSecret(admin, "team", "secret");
      await service.receiveToken(admin, "team");
    },
    "48 calls in flight": loadPlugins,
    [`${STREAM_COUNT} answers streaming`]: streamAnswers,
    "a 25 MiB upload and download": transferFile,
    "the last three at once": () => Promise.all([loadPlugins(), streamAnswers(), transferFile()]),
  };
}

async function benchHost(title, hostDenoSource) {
  await using cleanup = new AsyncDisposableStack();
  const model = startPacedModel(cleanup);
  const service = cleanup.use(startService());
  const home = cleanup.use(
    await createHome({ config: buildConfig(await startCluster(cleanup), model, service) }),
  );
  // A copy shares no pages with processes outside the tree, which would lower its proportional set size.
  const hostDeno = join(home.root, "deno");
  await Deno.copyFile(hostDenoSource, hostDeno);
  const startHosted = await buildHostedEntry(home, hostDeno);
  const server = cleanup.use(await startHosted());
  const rows = {};
  async function measurePhase(name, operation) {
    const { pssMb, anonymousMb, processCount } = await measurePeakMemory(server.pid, operation);
    rows[name] = {
      processes: processCount,
      anonymous: Math.round(anonymousMb),
      PSS: Math.round(pssMb),
      [`target ≤ ${LIMIT_MB}`]: pssMb <= LIMIT_MB ? "met" : "MISSED",
    };
  }
  await measurePhase("started", () => {});
  for (const phase of Object.entries(await createPhases(server, service))) await measurePhase(...phase);
  console.log(`The hosted entry on ${title} (peak MB of all its processes)`);
  console.table(rows);
}

export async function benchHosted() {
  await benchHost("this Deno", Deno.execPath());
  await benchHost("an outdated Deno, which relays", await fetchOutdatedDeno());
}
