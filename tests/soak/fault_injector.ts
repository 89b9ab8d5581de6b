/** Kills processes, hangs and reloads plugins, and tracks when failures of each are expected. */
import { inspectProcess } from "../support/processes.ts";
import { sleep, waitUntil } from "../support/server.ts";
import { PLUGINS } from "./plugins.ts";
import { findEgressProcess, killServer, signalChildProcess } from "./process_faults.ts";

const SIGNALS = { kill: "SIGKILL", freeze: "SIGSTOP" };
const MAX_PAUSE_MS = 3000;
/** For the gateway to notice an exit, while another process of the pool answers. */
const EXIT_NOTICE_MS = 250;

export function createFaultInjector(server, usernames, incrementCount) {
  const admin = server.as("admin");
  const getPluginInfo = async (name, user = admin) => (await user.action(name, "about")).body;
  const recoveredAt = {};
  const reloadedAt = {};

  /** Runs `causeFault`, which resolves on recovery. Until then, failures of `name` are expected. */
  async function trackFault(name, causeFault) {
    recoveredAt[name] = Infinity;
    try {
      await causeFault();
    } finally {
      recoveredAt[name] = performance.now();
    }
  }

  async function injectFault(name, kind, user) {
    const pid = await waitUntil(async () => (await getPluginInfo(name, user)).pid, `the pid of ${name}`);
    async function causeFault() {
      if (kind in SIGNALS) signalChildProcess(server, pid, SIGNALS[kind]);
      else await user.action(name, kind);
      await waitUntil(
        async () => !inspectProcess(pid) && (await getPluginInfo(name, user)).pid,
        `${name} to recover from ${kind}`,
      );
      if (PLUGINS[name].limits?.processes > 1) await sleep(EXIT_NOTICE_MS);
    }
    // A handler that never settles gets its process replaced, but must not fail other calls.
    await (kind === "hang" ? causeFault() : trackFault(name, causeFault));
    incrementCount(`${kind} ${name}`);
  }

  const pickUser = (random) => server.as(random.pickItem(usernames));
  const targets = Object.entries(PLUGINS).filter(([name]) => name !== "stable");

  return {
    /** Whether one of `names` had a fault at any moment after `time`. */
    hasFaultSince: (names, time) => names.some((name) => recoveredAt[name] > time),
    /** Whether any middleware has been reloaded since `time`. */
    hasReloadedGuardSince: (time) => targets.some(([name, { guards }]) => guards && reloadedAt[name] > time),
    async killMcpServer(random) {
      await sleep(random.nextInteger(MAX_PAUSE_MS));
      const user = pickUser(random);
      const getPid = async () => Number((await user.tool("local__pid")).body.content);
      const pid = await waitUntil(getPid, "the pid of the MCP server");
      await trackFault("local", async () => {
        signalChildProcess(server, pid, "SIGKILL");
        await waitUntil(async () => !inspectProcess(pid) && await getPid(), "the MCP server to recover");
      });
      incrementCount("kill MCP server");
    },
    async killEgress() {
      const { pid } = findEgressProcess(server);
      await trackFault("egress", async () => {
        signalChildProcess(server, pid, "SIGKILL");
        const isServing = async () =>
          (await admin.action("pooled", "request", { token: "a" })).status === 200;
        await waitUntil(
          async () => !inspectProcess(pid) && await isServing(),
          "the egress process to recover",
        );
      });
      incrementCount("kill egress");
    },
    /** `role` is `gateway` or `launcher`. Either ends the server, so `restartServer` acts as its service manager. */
    async killServer(role, findings, restartServer) {
      await trackFault("server", async () => {
        await killServer(server, role, findings);
        await restartServer();
      });
      incrementCount(`kill ${role}`);
    },
    /** One endless job for each plugin, so that faults of different plugins overlap. `reloadPlugin` returns the new version. */
    createJobs: (reloadPlugin) =>
      targets.map(([name, { faults }]) => async (random) => {
        await sleep(random.nextInteger(MAX_PAUSE_MS));
        const kind = random.pickItem([...faults, "reload"]);
        if (kind !== "reload") return await injectFault(name, kind, pickUser(random));
        reloadedAt[name] = Infinity;
        const version = await reloadPlugin(name);
        reloadedAt[name] = performance.now();
        const now = await waitUntil(async () => {
          const info = await getPluginInfo(name);
          // A plugin with a connection is unavailable while the egress process restarts.
          return (info.pid || !PLUGINS[name].connection) && info;
        });
        if (now.version !== version) throw new Error(`After a reload, ${name} said ${JSON.stringify(now)}`);
        incrementCount(kind);
      }),
  };
}
