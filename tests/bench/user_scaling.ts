/** One user's reads, alone and among a hundred others who each store the same amount. */
import assert from "node:assert/strict";
import { addBookmarks, addRecords, addThreads } from "./data.ts";
import { computeRatios, measureMedianMs, measureRounds, printReport } from "./measure.ts";
import { AGENT, createNumberedNames, DATABASES, startDeployment } from "./deployment.ts";

/** The request, and how many items it must return. */
const READS = {
  "store.list": [(user) => user.action("agent", "list", { limit: 100 }), 100],
  "Bookmark search": [(user) => user.action("community.bookmarks", "search", { query: "needle" }), 10],
  "Thread list": [(user) => user.get("/api/threads?limit=50"), 50],
};

async function startPopulatedServer(cleanup, database, others) {
  const users = createNumberedNames("other", others).toSpliced(others / 2, 0, "alice");
  const deployment = await startDeployment(cleanup, database, { users, config: { plugins: [AGENT] } });
  for (const user of users) {
    await Promise.all([
      addRecords(deployment, user, 200),
      addBookmarks(deployment, user, 200),
      addThreads(deployment, user, 60),
    ]);
  }
  return deployment.as("alice");
}

export async function benchUserScaling(cleanup) {
  for (const database of DATABASES) {
    const [alone, shared] = [
      await startPopulatedServer(cleanup, database, 0),
      await startPopulatedServer(cleanup, database, 100),
    ];
    for (const [name, [read, count]] of Object.entries(READS)) {
      const createReadTimer = (user) => () =>
        measureMedianMs(async () => assert.equal((await read(user)).body.items.length, count));
      const times = await measureRounds({ alone: createReadTimer(alone), shared: createReadTimer(shared) });
      printReport(`${name} on ${database}`, "ms", times, [
        "shared / alone",
        computeRatios(times.shared, times.alone),
        "≤",
        2,
      ]);
    }
  }
}
