/** Many answers streaming at once. The clients, the mock model and PostgreSQL share the gateway's cores. */
import assert from "node:assert/strict";
import { API_KEY, createOpenAiChunk } from "../support/model.ts";
import { findGatewayProcess } from "../support/processes.ts";
import { sleep } from "../support/server.ts";
import { createThread } from "../support/threads.ts";
import { measureGatewayCpu } from "./capacity.ts";
import { createNumberedNames, DATABASES, startDeployment } from "./deployment.ts";
import { getMedian, measureMs, printReport, ROUNDS } from "./measure.ts";

const USERS = createNumberedNames("user", 64);
const STREAM_COUNTS = [100, 300, 1000];
/** An answer of five seconds, at twenty deltas a second. */
const DELTA_MS = 50;
const DELTAS = Array.from({ length: 100 }, (_, index) => `word${index} `);

const encodeEvent = (data) => new TextEncoder().encode(`data: ${data}\n\n`);
const EVENTS = DELTAS.map((content) => encodeEvent(JSON.stringify(createOpenAiChunk({ content }))));
const FINAL_EVENTS = [JSON.stringify(createOpenAiChunk({}, "stop")), "[DONE]"].map(encodeEvent);

/** Each event is its own HTTP chunk. The tests' mock would take as much CPU as the gateway. */
function createPacedBody() {
  const startMs = performance.now();
  let sentCount = 0;
  let timer;
  function sendDueEvents(controller) {
    const dueCount = Math.min(Math.round((performance.now() - startMs) / DELTA_MS), EVENTS.length);
    while (sentCount < dueCount) controller.enqueue(EVENTS[sentCount++]);
    if (sentCount < EVENTS.length) return;
    clearInterval(timer);
    for (const event of FINAL_EVENTS) controller.enqueue(event);
    controller.close();
  }
  return new ReadableStream({
    start: (controller) => void (timer = setInterval(sendDueEvents, DELTA_MS, controller)),
    cancel: () => clearInterval(timer),
  });
}

export function startPacedModel(cleanup) {
  const server = cleanup.use(
    Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
      await request.bytes();
      return new Response(createPacedBody(), { headers: { "content-type": "text/event-stream" } });
    }),
  );
  const base_url = `http://127.0.0.1:${server.addr.port}/v1`;
  return { provider: "openai-compatible", name: "mock", base_url, api_key: API_KEY };
}

export async function streamAnswer(user) {
  const { body } = await user.post(`/api/threads/${await createThread(user)}/runs`, { message: "Go" });
  const events = [...body.matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json));
  assert.deepEqual(events.at(-1), { type: "done", status: "completed" });
  assert.equal(events.map(({ type, text }) => type === "delta" ? text : "").join(""), DELTAS.join(""));
}

async function reportStreams(deployment, database, count) {
  async function measureRun(_, index) {
    // Starts are spread over a second.
    await sleep(1000 * index / count);
    return await measureMs(() => streamAnswer(deployment.as(USERS[index % USERS.length])));
  }
  const samples = {
    "median ms": [],
    "slowest ms": [],
    "ms of gateway CPU each": [],
    "gateway's peak MB": [],
  };
  for (let round = 0; round < ROUNDS; round++) {
    const [times, cpuMs] = await measureGatewayCpu(
      deployment,
      () => Promise.all(Array.from({ length: count }, measureRun)),
    );
    samples["median ms"].push(getMedian(times));
    samples["slowest ms"].push(Math.max(...times));
    samples["ms of gateway CPU each"].push(cpuMs / count);
    samples["gateway's peak MB"].push(findGatewayProcess(deployment).peakMb);
  }
  printReport(
    `${count} streaming runs on ${database}`,
    `${DELTAS.length * DELTA_MS} ms of the model's each`,
    samples,
  );
}

export async function benchStreams(cleanup) {
  const model = startPacedModel(cleanup);
  for (const database of DATABASES) {
    await using databaseCleanup = new AsyncDisposableStack();
    const deployment = await startDeployment(databaseCleanup, database, { users: USERS, config: { model } });
    await streamAnswer(deployment.as(USERS[0]));
    for (const count of STREAM_COUNTS) await reportStreams(deployment, database, count);
  }
}
