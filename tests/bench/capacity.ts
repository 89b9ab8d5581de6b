/** The capacity of one node. The load and PostgreSQL share its cores. */
import assert from "node:assert/strict";
import { findGatewayProcess, inspectProcess } from "../support/processes.ts";
import { createCookieClient } from "../support/visitor.ts";
import { addBookmarks, createBookmark } from "./data.ts";
import { getMedian, measureMs, printReport, ROUNDS, SECONDS } from "./measure.ts";
import { createNumberedNames, DATABASES, startDeployment } from "./deployment.ts";

const USERS = createNumberedNames("user", 64);

/** Runs `operation`, and returns its result with the gateway's milliseconds of CPU. */
export async function measureGatewayCpu(deployment, operation) {
  const { pid, ticks } = findGatewayProcess(deployment);
  return [await operation(), (inspectProcess(pid).ticks - ticks) * 10];
}

/** In each round, each user sends sequential requests for `SECONDS`, up to `maxRequests` over all rounds. */
async function reportRate(deployment, name, users, request, maxRequests = Infinity) {
  const samples = { "requests/s": [], "ms each": [], "ms of gateway CPU each": [] };
  const requestsPerRound = Math.floor(maxRequests / ROUNDS);
  const sentCounts = new Map(users.map((user) => [user, 0]));
  for (let round = 0; round < ROUNDS; round++) {
    const latencies = [];
    const end = performance.now() + SECONDS * 1000;
    const sendRequests = async (user) => {
      for (let count = 0; count < requestsPerRound && performance.now() < end; count++) {
        const index = sentCounts.get(user);
        sentCounts.set(user, index + 1);
        latencies.push(await measureMs(async () => assert.equal((await request(user, index)).status, 200)));
      }
    };
    const [elapsedMs, cpuMs] = await measureGatewayCpu(
      deployment,
      () => measureMs(() => Promise.all(users.map(sendRequests))),
    );
    samples["requests/s"].push(latencies.length / elapsedMs * 1000);
    samples["ms each"].push(getMedian(latencies));
    samples["ms of gateway CPU each"].push(cpuMs / latencies.length);
  }
  printReport(name, `${users.length} concurrent users`, samples);
}

export async function benchCapacity(cleanup) {
  for (const database of DATABASES) {
    const savers = createNumberedNames("saver", USERS.length);
    const deployment = await startDeployment(cleanup, database, { users: [...USERS, ...savers] });
    for (const user of USERS) await addBookmarks(deployment, user, 100);
    const callAction = (user, name, payload) =>
      deployment.as(user).action("community.bookmarks", name, payload);
    const saveBookmark = (user, index) => callAction(user, "save", createBookmark(index));
    const searchBookmarks = (user) => callAction(user, "search", { query: "needle" });
    const signInUser = (user) => createCookieClient(deployment.url).login(user);
    await reportRate(deployment, `Bookmark saves on ${database}`, savers, saveBookmark, 200);
    await reportRate(deployment, `Searches of 100 bookmarks on ${database}`, USERS, searchBookmarks);
    await reportRate(deployment, `Logins on ${database}`, USERS.slice(0, 8), signInUser);
  }
}
