/** `deno task soak`: every kind of traffic at once, on loopback, while processes are killed, hung and reloaded. */
import { AssertionError } from "node:assert";
import { join } from "node:path";
import { Command, Option } from "commander";
import { startDeployment } from "../bench/deployment.ts";
import { createCommandEntry } from "../support/mcp_servers.ts";
import { startModel } from "../support/model.ts";
import { inspectProcess, listSandboxProcesses } from "../support/processes.ts";
import { ROOT, sleep } from "../support/server.ts";
import { connectMcp, REVISIONS } from "../support/tools.ts";
import { createFaultInjector } from "./fault_injector.ts";
import {
  createFindings,
  INCORRECT_REPLY,
  MISSING_COVERAGE,
  readOkBody,
  RequestTimeoutError,
  TIMEOUT,
  UNEXPECTED_ERROR,
  withTimeout,
} from "./findings.ts";
import { createGrowthMonitor } from "./growth.ts";
import { createLedger } from "./ledger.ts";
import { addPlugin, PLUGINS } from "./plugins.ts";
import { createRandom } from "./random.ts";
import { verifyOccurrences } from "./schedules.ts";
import { assertSlowClientMemoryIsBounded } from "./slow_clients.ts";
import { createModelReply, OPERATIONS } from "./traffic.ts";
import { getSecret, startCheckingUpstream } from "./upstream.ts";

const USERS = ["alice", "bob", "carol", "dave"];
/** For each user and plugin. More than one, so that transactions race. */
const CALLERS = 2;

const DEFECTS = [
  "crossed",
  "lost",
  "error",
  "unanswered",
  "memory",
  "descriptors",
  "processes",
  "credential",
  "repeated",
  "survivor",
];
/** The plugins, and the local MCP server. */
const TARGETS = [...Object.keys(PLUGINS), "local"];
/** The part of the duration in which the gateway and the launcher stay up, and growth is measured. */
const STEADY_FRACTION = 0.8;

const options = new Command("deno task soak")
  .description("Mixes every kind of traffic while it kills processes, and hangs and reloads plugins.")
  .option("--seconds <n>", "the duration; under a few minutes, warm-up can look like growth", Number, 600)
  .option("--seed <text>", "repeat the choices of an earlier soak")
  .option("--postgres", "store in PostgreSQL")
  .addOption(
    new Option("--defect <kinds...>", "inject defects, to verify that the soak finds them").choices(DEFECTS),
  )
  .parse(Deno.args, { from: "user" }).opts();
const { seconds, seed = crypto.randomUUID().slice(0, 8), postgres, defect: defects = [] } = options;
if (!(seconds >= 10)) throw new Error("--seconds must be a number, and at least 10.");

await assertSlowClientMemoryIsBounded();

await using cleanup = new AsyncDisposableStack();
const model = cleanup.use(startModel());
model.otherwise = (request) => (model.script(), createModelReply(request));
const findings = createFindings();
const upstream = cleanup.use(startCheckingUpstream(findings, () => deployment.as("admin")));
const { origin } = upstream;
const deployment = await startDeployment(cleanup, postgres ? "PostgreSQL" : "SQLite", {
  users: ["admin", ...USERS],
  basePlugins: [{
    name: "bookmarks",
    use: "builtin:bookmarks",
    config: { enabled: true },
    limits: { processes: 1 },
  }],
  config: {
    model: model.config,
    connections: { personal: { origins: [origin] }, team: { origins: [origin], scope: "shared" } },
    mcp_servers: { local: createCommandEntry("first_user.js") },
  },
  // The size reaches only the launcher. V8 would double its young generation every few minutes, which looks like a leak.
  env: { DENO_V8_FLAGS: "--max-semi-space-size=1" },
});
const entries = await Promise.all(
  Object.keys(PLUGINS).map((name) =>
    addPlugin(deployment.home, name, { origin, defects: ["stable", "pooled"].includes(name) ? defects : [] })
  ),
);
// Until this reload, the only plugin is bookmarks.
const [bookmarksSandbox] = listSandboxProcesses(deployment);
await deployment.reload(entries);
const saveSecret = (username, connection, owner) =>
  readOkBody(
    deployment.as(username).call("PUT", `/api/connections/${connection}`, { value: getSecret(owner) }),
  );
await saveSecret("admin", "team", "team");
for (const [name, id] of Object.entries(deployment.ids)) {
  const owner = defects.includes("credential") && name === "bob" ? deployment.ids.alice : id;
  await saveSecret(name, "personal", owner);
}

const counts = { served: {}, expectedFailures: {}, faults: {} };
const incrementCount = (group, name) => group[name] = (group[name] ?? 0) + 1;
const ledger = createLedger();
const faultInjector = createFaultInjector(deployment, USERS, (kind) => incrementCount(counts.faults, kind));
const { pid: stablePid } = await readOkBody(deployment.as("admin").action("stable", "about"));
const growth = createGrowthMonitor(deployment, {
  "stable sandbox": stablePid,
  "bookmarks sandbox": bookmarksSandbox.pid,
});
const listWeightedOperations = (target) =>
  Object.entries(OPERATIONS).flatMap(([name, { weight, targets = Object.keys(PLUGINS) }]) =>
    targets.includes(target) ? Array(weight).fill(name) : []
  );
const weightedOperations = Object.fromEntries(TARGETS.map((name) => [name, listWeightedOperations(name)]));

let reloads = Promise.resolve();
/** One at a time, so that the server never reads a config that is half written. */
function reloadPlugin(name) {
  return reloads = reloads.catch(() => {}).then(async () => {
    const version = entries.find((entry) => entry.name === name).config.version = crypto.randomUUID();
    for (let count = defects.includes("processes") ? 3 : 0; count > 0; count--) {
      entries.push(await addPlugin(deployment.home, `extra${entries.length}`));
    }
    await withTimeout(deployment.reload(entries));
    return version;
  });
}

async function connectUser(name) {
  const user = { ...deployment.as(name), name, id: deployment.ids[name], url: deployment.url, mcp: [] };
  for (const revision of REVISIONS) user.mcp.push(cleanup.use(await connectMcp(deployment, user, revision)));
  user.webhooks = await readOkBody(user.get("/api/webhooks"));
  return user;
}

/** A reload may fail nothing, except an approved call that the new middleware has not seen. */
const isExpectedFailure = ({ message }, plugins, startedAt) =>
  message.startsWith("Middleware changed while")
    ? faultInjector.hasReloadedGuardSince(startedAt)
    : faultInjector.hasFaultSince(plugins, startedAt);

const createCallerJob = (user, plugin) => async (random) => {
  const [name, token, startedAt] = [
    random.pickItem(weightedOperations[plugin]),
    crypto.randomUUID(),
    performance.now(),
  ];
  const { run, guarded } = OPERATIONS[name];
  const dependencies = ["server", plugin, guarded && "guard", PLUGINS[plugin]?.connection && "egress"].filter(
    Boolean,
  );
  const recordWrite = (key) => ledger.add({ name: user.name, plugin, key, token });
  try {
    await withTimeout(run({ user, plugin, token, random, recordWrite }));
    incrementCount(counts.served, name);
  } catch (error) {
    const text = `${name}, ${plugin}: ${error.message}`;
    if (error instanceof AssertionError || error instanceof SyntaxError) findings.add(INCORRECT_REPLY, text);
    else if (error instanceof RequestTimeoutError) findings.add(TIMEOUT, text);
    else if (isExpectedFailure(error, dependencies, startedAt)) {
      incrementCount(counts.expectedFailures, name);
      // Retrying at once would take the CPU that a restart needs.
      await sleep(100);
    } else findings.add(UNEXPECTED_ERROR, text);
  }
};

const users = await Promise.all(USERS.map(connectUser));
const callerJobs = users.flatMap((user) =>
  TARGETS.flatMap((name) => Array(CALLERS).fill(createCallerJob(user, name)))
);
const reportError = (error) => findings.add(UNEXPECTED_ERROR, error.message);

/** Repeats each of `jobs` until `work` has settled. */
async function repeatJobsDuring(phase, jobs, work) {
  let isRunning = true;
  await Promise.all([
    work.catch(reportError).then(() => isRunning = false),
    ...jobs.map(async (job, index) => {
      const random = createRandom(`${seed} ${phase} ${index}`);
      while (isRunning) await job(random).catch(reportError);
    }),
  ]);
}

const log = join(ROOT, ".cache/soak.log");
await Deno.writeTextFile(log, "");
async function restartServer() {
  if (defects.includes("survivor") && inspectProcess(deployment.pid)) Deno.kill(deployment.pid, "SIGCONT");
  await Deno.writeFile(log, await Deno.readFile(join(deployment.home.path, "log")), { append: true });
  deployment.pid = (await deployment.restartServer()).pid;
}

/** The egress process is killed first, so that its memory can be measured afterwards. */
async function runSteadyPhase() {
  const elapsed = sleep(seconds * STEADY_FRACTION * 1000);
  await sleep(2000);
  await faultInjector.killEgress();
  await repeatJobsDuring("sampling", [() => sleep(500).then(growth.sample)], elapsed);
}

/** Lasts until each of the three processes has been killed, even if that exceeds `--seconds`. */
async function runCrashPhase() {
  const end = performance.now() + seconds * (1 - STEADY_FRACTION) * 1000;
  const pauseMs = Math.min(seconds * 50, 12_000);
  do {
    for (const role of ["gateway", "launcher"]) {
      await sleep(pauseMs);
      // A stopped launcher does not exit with its gateway.
      if (defects.includes("survivor")) Deno.kill(deployment.pid, "SIGSTOP");
      await faultInjector.killServer(role, findings, restartServer);
    }
    await sleep(pauseMs);
    await faultInjector.killEgress();
  } while (performance.now() < end);
}

console.log(`Soaking for ${seconds} s with --seed ${seed}`);
const faultJobs = [...faultInjector.createJobs(reloadPlugin), faultInjector.killMcpServer];
await repeatJobsDuring(
  "traffic",
  callerJobs,
  repeatJobsDuring("faults", faultJobs, runSteadyPhase()).then(runCrashPhase),
);

const resources = growth.checkGrowth(findings);
await restartServer();
const verified = await ledger.verify(deployment, findings);
const runCount = await verifyOccurrences(deployment, USERS, findings);
for (const [name, { targets }] of Object.entries(OPERATIONS)) {
  if (targets && !counts.served[name]) findings.add(MISSING_COVERAGE, `No ${name} succeeded.`);
}

for (const [group, each] of Object.entries(counts)) {
  const total = Object.values(each).reduce((sum, count) => sum + count, 0);
  console.log(`${total} ${group}: ${Object.entries(each).sort().map((pair) => pair.join(" ")).join(", ")}`);
}
console.log(`${verified} acknowledged writes verified after a restart`);
console.log(`${runCount} scheduled calls verified`);
console.log(["In each third of the steady phase:", ...resources].join("\n    "));
findings.print();
console.log(findings.isClean() ? "Passed." : `FAILED. The server's log is ${log}`);
Deno.exitCode = findings.isClean() ? 0 : 1;
