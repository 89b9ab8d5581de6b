/** The event log and usage, through their routes and commands. */
import assert from "node:assert/strict";
import { createOpenAiChunk, startModel } from "../support/model.ts";
import { writePackage } from "../support/packages.ts";
import { createClient, createHome, startBulkhead, waitUntil } from "../support/server.ts";
import { runThread, startRun } from "../support/threads.ts";

const PLUGIN = `export function install(host) {
  const handler = (input) => input;
  const fail = () => { console.log("about to fail"); throw new Error("broken"); };
  const backend = [{ name: "echo", handler }, { name: "fail", handler: fail }];
  host.plugin({ namespace: "demo", title: "Demo", enabled: true, backend });
  host.registerTool({ name: "echo", description: "Echoes.", inputSchema: { type: "object" }, handler });
}`;
const resources = new AsyncDisposableStack();
let model, server, config;

Deno.test.beforeAll(async () => {
  model = resources.use(startModel({ price: { input: 2, output: 10 } }));
  config = {
    models: { reported: model.config, silent: model.config, cancelled: model.config },
    server: { metrics_token: "scraper" },
    plugins: [{ name: "demo", use: "./demo.ts" }],
  };
  server = resources.use(await startBulkhead({ config, files: { "demo.ts": PLUGIN } }));
});
Deno.test.afterAll(() => resources.disposeAsync());

const listEvents = async (query) => (await server.as("admin").get(`/api/admin/events?${query}`)).body.items;
const getUsage = async (by, key) =>
  (await server.as("admin").get(`/api/admin/usage?by=${by}`)).body.items.find((item) => item.key === key);

Deno.test("an action and a tool call are recorded with their request ids, without their arguments", async () => {
  const action = await server.as("alice").action("demo", "echo", { text: "confidential" });
  await server.as("alice").tool("echo", { text: "confidential" });
  const items = await listEvents("user=alice&plugin=demo");
  assert.partialDeepStrictEqual(items, [
    { type: "tool.call", user: "alice", target: "echo", outcome: "ok", via: "http" },
    { type: "action.call", user: "alice", target: "demo/echo", outcome: "ok", via: "http" },
  ]);
  assert.equal(action.status, 200);
  assert.equal(items[0].request_id, (await server.waitForLog(/"tool call"/)).request_id);
  assert.notEqual(items[1].request_id, items[0].request_id);
  assert.doesNotMatch(JSON.stringify(items), /confidential/);
  assert.partialDeepStrictEqual(await getUsage("plugin", "demo"), { tool_calls: 1, action_calls: 1 });
  const metrics = await createClient(server.url, "scraper").get("/metrics");
  assert.match(metrics.body, /^bulkhead_events_total\{type="action.call",outcome="ok"\} 1$/m);
});

Deno.test("a failed action is an event, and is in the plugin's recent log lines with its output", async () => {
  await server.as("bob").action("demo", "fail");
  assert.equal((await listEvents("user=bob&type=action.call"))[0].outcome, "failed");
  const readLog = async () =>
    JSON.stringify((await server.as("admin").get("/api/admin/logs?plugin=demo")).body);
  await waitUntil(async () => (await readLog()).includes("about to fail"));
  assert.match(await readLog(), /plugin call failed.*broken/);
});

Deno.test("reported tokens and their cost are totalled, and a member sees only their own", async () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 100 };
  model.script({ chunks: [createOpenAiChunk({ content: "Hi" }, "stop"), { choices: [], usage }, "[DONE]"] });
  await runThread(server.as("alice"), { message: "Hi", model: "reported" });
  const expected = { input_tokens: 1000, output_tokens: 100, estimated_tokens: 0, cost: 0.003 };
  assert.partialDeepStrictEqual(await getUsage("user", "alice"), expected);
  assert.partialDeepStrictEqual(await getUsage("model", "reported"), expected);
  assert.partialDeepStrictEqual((await server.as("alice").get("/api/usage")).body, {
    items: [expected],
    budget: null,
  });
  assert.deepEqual((await server.as("admin").get("/api/usage")).body.items, []);
});

Deno.test("usage that the provider does not report is estimated, and marked so", async () => {
  model.script("x".repeat(300));
  await runThread(server.as("bob"), { message: "y".repeat(3000), model: "silent" });
  const { input_tokens, output_tokens, estimated_tokens } = await getUsage("model", "silent");
  assert(input_tokens > 1000);
  assert.equal(output_tokens, 100);
  assert.equal(estimated_tokens, input_tokens + output_tokens);
  assert.equal((await listEvents("user=bob&type=model.usage"))[0].detail, "estimated");
});

Deno.test("a cancelled request counts the text that was streamed", async () => {
  model.script({ chunks: [createOpenAiChunk({ content: "x".repeat(30) }), new Promise(() => {})] });
  const run = await startRun(server.as("bob"), { message: "Hi", model: "cancelled" });
  await waitUntil(() => run.events.some(({ type }) => type === "delta"));
  await server.as("bob").post(`/api/threads/${run.threadId}/cancel`);
  await run.finished;
  assert.equal((await getUsage("model", "cancelled")).output_tokens, 10);
});

Deno.test("the commands print the same data as the routes", async () => {
  for (
    const [args, path] of [
      [["events", "--limit", "2"], "events?limit=2"],
      [["usage", "--by", "day", "--since", "7d"], "usage?by=day&since=7d"],
    ]
  ) {
    const { body } = await server.as("admin").get(`/api/admin/${path}`);
    assert.deepEqual(JSON.parse(await server.home.run([...args, "--json"])), body);
  }
});

Deno.test("a model's text stays text in the CSV export and on the terminal", async () => {
  model.script({ calls: [{ name: "=1+1\n\x1b[2J" }] }, "Done");
  await runThread(server.as("bob"), "Hi");
  const { body, headers } = await server.as("admin").get(
    "/api/admin/events?user=bob&type=tool.call&format=csv",
  );
  assert.match(headers.get("content-disposition"), /^attachment/);
  assert.match(body, /^"time","type","user",.*\r\n"[^"]+","tool.call","bob","","'=1\+1\n/);
  const lines = (await server.home.run(["events", "--user", "bob", "--type", "tool.call"])).split("\n");
  assert.equal(lines.length, 2);
  assert.match(lines[1], /=1\+1 \\u001b\[2J +unknown/);
});

Deno.test("members are refused, and an invalid parameter is named", async () => {
  for (const path of ["events", "usage", "logs?plugin=demo"]) {
    assert.equal((await server.as("alice").get(`/api/admin/${path}`)).status, 403);
  }
  for (
    const query of [
      "events?since=soon",
      "events?cursor=x",
      "events?type=tool",
      "events?user=%00",
      "usage?by=x",
    ]
  ) {
    const { status, body } = await server.as("admin").get(`/api/admin/${query}`);
    assert.equal(status, 422, query);
    assert(body.detail.startsWith(`"${query.split(/[?=]/)[1]}" must be`));
  }
});

Deno.test("a reload is recorded, whether it is applied or refused", async () => {
  await server.home.configure({ ...config, budgets: { defualt: { tokens_per_day: 1 } } });
  assert.match((await server.home.cli(["reload"])).stderr, /did you mean "default"/);
  await server.home.configure({ ...config, plugins: [] });
  await server.home.run(["reload"]);
  assert.partialDeepStrictEqual(await listEvents("type=config.reload"), [
    { outcome: "ok", detail: "removed: demo" },
    { outcome: "failed" },
  ]);
});

Deno.test("a shutdown stores the pending events", async () => {
  await runThread(server.as("admin"), { tool: { name: "ls", args: {} } });
  await server.stop();
  assert.equal(JSON.parse(await server.home.run(["events", "--json"])).items[0].target, "ls");
});

Deno.test("plugin commands are recorded without a server", async () => {
  await using home = await createHome({ config: {} });
  await writePackage(home, "orders");
  await home.run(["plugins", "install", `${home.root}/orders`, "--yes"]);
  await home.run(["plugins", "disable", "orders"]);
  await home.run(["plugins", "remove", "orders"]);
  assert.partialDeepStrictEqual(
    JSON.parse(await home.run(["events", "--plugin", "orders", "--json"])).items,
    [
      { type: "plugin.remove" },
      { type: "plugin.disable" },
      { type: "plugin.install", user: null, via: "command", detail: "1.0.0" },
    ],
  );
});
