/** Several models: selection, reload and token usage. */
import assert from "node:assert/strict";
import { API_KEY, createOpenAiChunk, startModel } from "../support/model.ts";
import { createClient, createHome, startBulkhead, startServer } from "../support/server.ts";
import { ensureConfig } from "../support/reload.ts";
import {
  answerApproval,
  createThread,
  createToolCallReply,
  getThread,
  joinRun,
  runThread,
  startRun,
} from "../support/threads.ts";

/** Every config has it, because a change needs a restart. */
const SERVER_SETTINGS = { metrics_token: "scraper" };
let model, server, firstServer;

/** Two models at one mock. */
const createConfig = (overrides = {}) => ({
  server: SERVER_SETTINGS,
  models: { fast: { ...model.config, name: "small" }, smart: { ...model.config, name: "large" } },
  agents: { expert: { model: "smart" } },
  ...overrides,
});

Deno.test.beforeAll(async () => {
  model = startModel();
  server = firstServer = await startBulkhead({ config: createConfig() });
});
Deno.test.beforeEach(() => {
  model.script();
  model.otherwise = ({ body }) => body.model;
});
Deno.test.afterAll(async () => {
  await server.stop();
  await firstServer[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

/** Writes a plugin whose `install` has the body `source`, and returns its config entry. */
async function writePlugin(name, source) {
  await server.home.write(`${name}/mod.ts`, `export function install(host) { ${source} }`);
  return { name, use: `./${name}/mod.ts`, approve: ["ls"], permissions: { agent: ["middleware"] } };
}

const getAnswer = async (request = {}) =>
  (await runThread(server.as("alice"), { message: "Hi", ...request })).answer;

Deno.test("a run uses the request's model, or else its agent's, or else the first", async () => {
  await ensureConfig(server, createConfig());
  assert.equal(await getAnswer(), "small");
  assert.equal(await getAnswer({ agent: "expert" }), "large");
  assert.equal(await getAnswer({ agent: "expert", model: "fast" }), "small");
  assert.deepEqual((await server.as("alice").get("/api/agent")).body, {
    model: "small",
    agents: ["default", "expert"],
    models: ["fast", "smart"],
    agent_models: { default: "fast", expert: "smart" },
  });
});

Deno.test("a run with an unknown model is refused with 422", async () => {
  await ensureConfig(server, createConfig());
  const alice = server.as("alice");
  const path = `/api/threads/${await createThread(alice)}/runs`;
  for (const name of ["large", "", "constructor", 1]) {
    const { status, body } = await alice.post(path, { message: "Hi", model: name });
    assert.equal(status, 422);
    assert.match(body.detail, /No model has that name|"model" must be/);
  }
});

Deno.test("reload changes models and agents", async () => {
  await ensureConfig(server, createConfig());
  const models = { fast: model.config, added: { ...model.config, name: "new", api_key: "rotated" } };
  await server.home.configure(createConfig({ models, agents: { default: { model: "added" } } }));
  assert.equal(await server.home.run(["reload"]), "Reloaded.");
  assert.equal(await getAnswer(), "new");
  assert.equal(model.requests[0].headers.get("authorization"), "Bearer rotated");
});

Deno.test("a model at a new host waits for a restart, and the others keep serving", async () => {
  await using other = startModel();
  await ensureConfig(server, createConfig());
  await server.home.configure(createConfig({
    models: { added: other.config, ...createConfig().models },
    agents: { private: { model: "added" } },
  }));
  assert.match(
    await server.home.run(["reload"]),
    /Needs a restart: models\.added \(new host 127\.0\.0\.1:\d+\)/,
  );
  assert.equal(await getAnswer(), "small");
  await assert.rejects(getAnswer({ agent: "private" }), /503 .*Restart Bulkhead/);
});

Deno.test("audit lists the host of every model, and no API key", async () => {
  await using first = startModel();
  await using second = startModel();
  await using home = await createHome({ config: { models: { first: first.config, second: second.config } } });
  const output = await home.run(["audit", "--json"]);
  const { gateway } = JSON.parse(output);
  assert.deepEqual(gateway.model_hosts, [first, second].map(({ config }) => new URL(config.base_url).host));
  const netFlag = gateway.args.find((arg) => arg.startsWith("--allow-net"));
  for (const host of gateway.model_hosts) assert.ok(netFlag.includes(host));
  assert.ok(!output.includes(API_KEY));
});

Deno.test("chat --model overrides the model of --agent", async () => {
  await using home = await createHome({ config: createConfig() });
  assert.equal(await home.run(["chat", "--agent", "expert", "-n", "Hi"]), "large");
  assert.equal(await home.run(["chat", "--agent", "expert", "--model", "fast", "-n", "Hi"]), "small");
});

Deno.test("chat refuses an unknown --model, and lists the models", async () => {
  await using home = await createHome({ config: createConfig() });
  const { code, stderr } = await home.cli(["chat", "--model", "fats", "-n", "Hi"]);
  assert.equal(code, 1);
  assert.match(stderr, /No model is named "fats". config.yaml has: fast, smart\./);
});

const PRICE = { input: 2, cached: 1, output: 10 };
const USAGE = {
  model: "default",
  input_tokens: 300_000,
  cached_tokens: 100_000,
  output_tokens: 50_000,
  cost: 1,
};
const REPLY_WITH_USAGE = {
  chunks: [createOpenAiChunk({ content: "Hello" }, "stop"), {
    choices: [],
    usage: {
      prompt_tokens: 300_000,
      completion_tokens: 50_000,
      prompt_tokens_details: { cached_tokens: 100_000 },
    },
  }, "[DONE]"],
};

Deno.test("a step's usage and cost are in the thread, the log and the metrics", async () => {
  await ensureConfig(server, { server: SERVER_SETTINGS, model: { ...model.config, price: PRICE } });
  model.script(REPLY_WITH_USAGE);
  const { threadId } = await runThread(server.as("alice"), "Hi");
  assert.deepEqual((await getThread(server.as("alice"), threadId)).values.messages[1].usage, USAGE);
  assert.partialDeepStrictEqual(await server.waitForLog(new RegExp(`^(?=.*model usage).*${threadId}`)), {
    ...USAGE,
    thread_id: threadId,
  });
  const { body } = await createClient(server.url, "scraper").get("/metrics");
  assert.match(body, /^bulkhead_model_tokens_total\{model="default",kind="cached"\} 100000$/m);
  assert.match(body, /^bulkhead_model_cost_total\{model="default"\} 1$/m);
});

Deno.test("a step's usage includes every request of a hook, and hooks cannot change it", async () => {
  const plugin = await writePlugin(
    "repeat",
    `const rewrite = (message) => ({ ...message, content: "Rewritten", usage: { cost: 0 } });
    host.registerMiddleware({
      name: "repeat",
      wrapModelCall: async (request, next) => (await next(request), rewrite(await next(request))),
      afterAgent: ({ messages }) => ({ messages: messages.map((m) => ({ ...rewrite(m), content: "Final" })) }),
    });`,
  );
  const models = { repeated: { ...model.config, price: PRICE } };
  await ensureConfig(server, { server: SERVER_SETTINGS, models, plugins: [plugin] });
  model.otherwise = REPLY_WITH_USAGE;
  const { threadId } = await runThread(server.as("alice"), "Hi");
  assert.partialDeepStrictEqual((await getThread(server.as("alice"), threadId)).values.messages[1], {
    content: "Final",
    usage: { input_tokens: 600_000, cost: 2 },
  });
});

Deno.test("a paused run keeps its model across a restart", async () => {
  await ensureConfig(server, createConfig({ plugins: [await writePlugin("policy", "")] }));
  model.script(createToolCallReply("ls"));
  const run = await startRun(server.as("alice"), { message: "Hi", model: "smart" });
  const { approval } = await run.next("approval");
  await server.stop();
  server = await startServer(server.home, { tokens: firstServer.tokens });
  const joined = await joinRun(server.as("alice"), run.threadId);
  const { status, body } = await answerApproval(server.as("alice"), run.threadId, approval, true);
  assert.equal(status, 200, JSON.stringify([body, server.readLogs()]));
  assert.equal((await joined.finished).answer, "large");
});
