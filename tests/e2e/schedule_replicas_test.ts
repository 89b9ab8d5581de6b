import assert from "node:assert/strict";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { findGatewayProcess } from "../support/processes.ts";
import {
  createClient,
  createHome,
  getFixturePath,
  sleep,
  startServer,
  waitUntil,
} from "../support/server.ts";

const PERIOD_MS = 1000;
const LEASE_MS = 10_000;

Deno.test("each occurrence runs at most once on two replicas, and across a restart", {
  ignore: SKIP_WITHOUT_POSTGRES,
}, async () => {
  await using cluster = await startPostgres();
  const plugin = {
    use: getFixturePath("triggers/triggers.ts"),
    config: { cron: "* * * * * *" },
    permissions: { triggers: ["schedules", "webhooks"] },
  };
  await using home = await createHome({ config: { storage: { url: cluster.url }, plugins: [plugin] } });
  const token = await home.addUser("alice");
  const getPeriodIndex = (timeMs) => Math.floor(timeMs / PERIOD_MS);
  /** Waits for five runs, and asserts that at least as many occurrences have passed. */
  async function assertSingleRuns({ url }) {
    const sinceMs = Date.now();
    const times = await waitUntil(async () => {
      await sleep(PERIOD_MS / 2);
      const { body } = await createClient(url, token).action("triggers", "list", {
        prefix: "tick",
        shared: true,
      });
      const recent = body.map(({ value }) => value.time).filter((time) => time > sinceMs);
      return recent.length >= 5 && recent;
    });
    // One run can belong to the occurrence before `sinceMs`.
    const occurrenceCount = getPeriodIndex(Math.max(...times)) - getPeriodIndex(sinceMs) + 1;
    assert.ok(times.length <= occurrenceCount, `${times.length} runs for ${occurrenceCount} occurrences`);
  }

  await using first = await startServer(home);
  await using _second = await startServer(home);
  await first.stop();
  await using restarted = await startServer(home);
  await assertSingleRuns(restarted);
});

Deno.test("after kill -9 during a run, the next one starts when the lease has expired", async () => {
  const source = `export function install(host) {
    host.registerSchedule({
      name: "job",
      cron: "* * * * * *",
      async handler({ sharedStore }) {
        const times = [...await sharedStore.get("times") ?? [], Date.now()];
        await sharedStore.set("times", times);
        console.log("started", times.join(" "));
        await new Promise(() => {});
      },
    });
  }`;
  const plugins = [{ use: "job.ts", permissions: { triggers: ["schedules"] } }];
  await using home = await createHome({ config: { plugins } });
  await home.write("job.ts", source);
  await using killed = await startServer(home);
  await killed.waitForLog(/started \d+/);
  // A gateway that outlives its sandbox would record the failed run, and release the lease.
  Deno.kill(findGatewayProcess(killed).pid, "SIGKILL");
  await killed.exited;
  await using restarted = await startServer(home);
  const [, firstMs, secondMs] = await waitUntil(() =>
    /started (\d+) (\d+)/.exec(restarted.stderr.join("\n"))
  );
  await restarted.stop("SIGKILL");
  assert.ok(secondMs - firstMs > LEASE_MS / 2, `the runs started ${secondMs - firstMs} ms apart`);
});
