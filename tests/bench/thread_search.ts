/** Search in one user's 5,000 and 50,000 threads. */
import assert from "node:assert/strict";
import { foldForSearch } from "../../src/lib/text/search_folding.ts";
import { buildSeries, runStatements } from "./bulk_data.ts";
import { DATABASES, startDeployment } from "./deployment.ts";
import { measureRounds, printGrowthTable } from "./measure.ts";
import { measureWithCpu } from "./process_tree.ts";

const MESSAGES_PER_THREAD = 10;
const SENTENCE = "Steep green tea for two minutes, in water well below boiling. 水温不要太高。";
/** By the name of its row: a query, and the number of threads on its first page. */
const QUERIES = {
  "no query": ["", 50],
  "common word": ["tea", 50],
  "word in the oldest thread": ["thread-0:", 1],
  "absent Chinese word": ["咖啡", 0],
};

/** Questions of 2 sentences alternate with answers of 10. Each starts with `thread-N:`. */
function addConversations(db, owner, threadCount) {
  const threadId = "'00000000-0000-4000-8000-' || (100000000000 + n)";
  const selectByType = (human, ai) => `CASE WHEN seq % 2 = 0 THEN '${human}' ELSE '${ai}' END`;
  const buildText = (sentence) =>
    `'thread-' || n || ': ' || ${selectByType(sentence.repeat(2), sentence.repeat(10))}`;
  const [messageId, type] = ["n || '-' || seq", selectByType("human", "ai")];
  const source = `FROM (SELECT n / ${MESSAGES_PER_THREAD} AS n, n % ${MESSAGES_PER_THREAD} AS seq
    FROM ${buildSeries(threadCount * MESSAGES_PER_THREAD)}) AS messages`;
  return runStatements(db, [
    `INSERT INTO threads (id, owner, created_at, updated_at)
      SELECT ${threadId}, '${owner}', n, n FROM ${buildSeries(threadCount)}`,
    `INSERT INTO thread_messages (thread_id, seq, message) SELECT ${threadId}, seq,
      '{"id":"' || ${messageId} || '","type":"' || ${type} || '","content":"' || ${
      buildText(SENTENCE)
    } || '"}'
      ${source}`,
    `INSERT INTO thread_message_index (thread_id, seq, message_id, type, search_text)
      SELECT ${threadId}, seq, ${messageId}, ${type}, ${buildText(foldForSearch(SENTENCE))} ${source}`,
  ]);
}

async function measureSearches(database, threadCount) {
  await using cleanup = new AsyncDisposableStack();
  const { as, pids } = await startDeployment(cleanup, database, {
    basePlugins: [],
    seed: (db, ids) => addConversations(db, ids.alice, threadCount),
  });
  const createTimer = ([q, expectedCount]) => () =>
    measureWithCpu(pids, async () => {
      const { body } = await as("alice").get(`/api/threads?${new URLSearchParams({ q })}`);
      assert.equal(body.items.length, expectedCount);
    });
  return await measureRounds(
    Object.fromEntries(Object.entries(QUERIES).map(([name, query]) => [name, createTimer(query)])),
  );
}

export async function benchThreadSearch() {
  for (const database of DATABASES) {
    printGrowthTable(`Search in threads of ${MESSAGES_PER_THREAD} messages on ${database}`, {
      "5,000 threads": await measureSearches(database, 5000),
      "50,000": await measureSearches(database, 50_000),
    });
  }
}
