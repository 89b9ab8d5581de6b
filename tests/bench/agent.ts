/** What the host adds to a run, and how that grows with the thread. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { HOOKS } from "../../src/sdk/types/middleware.ts";
import { startModel } from "../support/model.ts";
import { ROOT } from "../support/server.ts";
import { createThread, runThread } from "../support/threads.ts";
import { computeRatios, measureMs, measureRounds, printReport } from "./measure.ts";
import { AGENT, createNumberedNames, DATABASES, startDeployment } from "./deployment.ts";

const STEPS = 10;
/** A server that has been in use has compiled its hot code. Its first runs cost about twice as much. */
const WARM_UP_RUNS = 60;
/** A thread of 200 messages fits in this context, and a longer one is summarized as it grows. */
const CONTEXT_TOKENS = 64_000;
const JSON_HEADERS = { "content-type": "application/json" };
const SOURCE = await Deno.readTextFile(AGENT.use);
const createExampleEntry = (name) => ({ ...AGENT, name, use: join(ROOT, "plugins/examples", name) });
const createPassThroughEntry = (name, hooks) => ({ ...AGENT, name, use: `./${name}.ts`, config: { hooks } });
const files = Object.fromEntries(createNumberedNames("hooks", 3).map((name) => [`${name}.ts`, SOURCE]));

/** Each middleware is in a sandbox of its own. */
const MIDDLEWARE = {
  "three middleware with one hook each": ["beforeModel", "wrapModelCall", "wrapToolCall"].map((hook, index) =>
    createPassThroughEntry(`hooks${index}`, [hook])
  ),
  "a redactor, a tool policy and two state hooks": [
    createExampleEntry("redactor"),
    createExampleEntry("tool-policy"),
    createPassThroughEntry("hooks0", ["beforeModel", "afterModel"]),
  ],
  "three middleware with every hook": createNumberedNames("hooks", 3).map((name) =>
    createPassThroughEntry(name, HOOKS)
  ),
};

/** A run that must complete. */
export async function completeRun(user, request, threadId = undefined) {
  const run = await runThread(user, request, threadId);
  assert.deepEqual(run.done, { type: "done", status: "completed" });
  return run;
}

export async function benchAgentOverhead(cleanup) {
  const call = { calls: [{ name: "echo0", args: { text: "lorem ipsum" } }] };
  const createResponder = (delayMs) => ({ results }) => ({
    delayMs,
    ...results.length < STEPS - 1 ? call : { text: "Done" },
  });
  const setups = [...DATABASES.map((database) => [database, "openai-compatible"]), ["SQLite", "anthropic"]];
  for (const [database, provider] of setups) {
    const model = cleanup.use(startModel({ provider }));
    const url = `${model.config.base_url}/${provider === "anthropic" ? "messages" : "chat/completions"}`;
    const deployment = await startDeployment(cleanup, database, { files, config: { model: model.config } });
    for (const [name, plugins] of Object.entries(MIDDLEWARE)) {
      await deployment.reload([{ ...AGENT, config: { rewritesHistory: false } }, ...plugins]);
      model.otherwise = createResponder(0);
      for (let count = 0; count < WARM_UP_RUNS; count++) await completeRun(deployment.as("alice"), "Go");
      model.otherwise = createResponder(50);
      const times = await measureRounds({
        async Bulkhead() {
          const threadId = await createThread(deployment.as("alice"));
          model.script();
          // Read as the model's answers are below, so that only the host's work differs.
          const init = { method: "POST", headers: JSON_HEADERS, body: '{"message":"Go"}' };
          let events;
          const time = await measureMs(async () => {
            events = await (await deployment.as("alice").fetch(`/api/threads/${threadId}/runs`, init)).text();
          });
          assert(events.endsWith('{"type":"done","status":"completed"}\n\n'), events);
          return time;
        },
        // The requests of the run just made, sent again with no host and no tools.
        "the model alone": () =>
          measureMs(async () => {
            assert.equal(model.requests.length, STEPS);
            for (const { body } of [...model.requests]) {
              const request = { method: "POST", body: JSON.stringify(body) };
              await (await fetch(url, request)).text();
            }
          }),
      }, 15);
      printReport(`${STEPS} steps on ${database}, ${provider}, ${name}`, "ms", times, [
        "Bulkhead / the model alone",
        computeRatios(times.Bulkhead, times["the model alone"]),
      ]);
    }
  }
}

export async function benchHistory(cleanup) {
  const model = cleanup.use(startModel({ context_tokens: CONTEXT_TOKENS }));
  model.otherwise = () => (model.script(), "Done");
  for (const database of DATABASES) {
    const deployment = await startDeployment(cleanup, database, { files, config: { model: model.config } });
    const alice = deployment.as("alice");
    await deployment.reload([AGENT]);
    const turns = {};
    for (const length of [200, 2000]) {
      const threadId = await createThread(alice);
      for (let count = 0; count < length; count += 100) await completeRun(alice, "history 100", threadId);
      turns[length] = () => measureMs(() => completeRun(alice, "And now?", threadId));
    }
    for (const [name, plugins] of Object.entries({ "one hook": [], ...MIDDLEWARE })) {
      await deployment.reload([AGENT, ...plugins]);
      const times = await measureRounds({ "200 messages": turns[200], "2,000": turns[2000] }, 7);
      const growth = computeRatios(times["2,000"], times["200 messages"]);
      const title = `A turn on ${database}, context_tokens ${CONTEXT_TOKENS}, ${name}`;
      printReport(title, "ms", times, ["2,000 / 200", growth, "≤", 3]);
    }
  }
}
