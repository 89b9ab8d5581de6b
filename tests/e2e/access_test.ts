/** Crosses every interface with a user who is allowed, one who is denied, and one whose role was just revoked. */
import assert from "node:assert/strict";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createCommandEntry } from "../support/mcp_servers.ts";
import { startModel } from "../support/model.ts";
import { createClient, createHome, getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";
import { inviteUser } from "../support/invite_user.ts";
import {
  answerApproval,
  createThread,
  createToolCallReply,
  runThread,
  startRun,
} from "../support/threads.ts";
import { createSignedInClient } from "../support/visitor.ts";

const ACCESS = { roles: ["hr"] };
const PAYROLL_ENTRY = {
  use: getFixturePath("access/payroll.ts"),
  permissions: { agent: ["middleware", "routes"], triggers: ["schedules", "webhooks"] },
  tools: ["pay*", "send_payslip"],
  access: { ...ACCESS, tools: { pay_bonus: ["finance"] } },
};
const MCP_HEADERS = { accept: "application/json, text/event-stream" };
/** So many tools that the agent `searcher` gets the search tool. */
const FILLER_PLUGIN = `export function install(host) {
  const tool = { description: "x".repeat(500), group: "filler", inputSchema: { type: "object" }, handler() {} };
  for (let index = 0; index < 50; index++) host.registerTool({ ...tool, name: "filler_" + index });
}`;

const resources = new AsyncDisposableStack();
let server, model, admin, alice, bob;
/** URLs that were issued to alice while she had the role. */
const issued = {};

const changeRoles = async (username, change) =>
  assert.equal((await admin.post(`/api/admin/users/${username}/roles`, change)).status, 200);

async function createUser(name) {
  const client = server.as(name);
  const browser = await createSignedInClient(server.url, name);
  return { ...client, name, browser, id: (await browser.me()).body.user_id };
}

Deno.test.beforeAll(async () => {
  model = resources.use(startModel());
  const config = {
    models: {
      general: model.config,
      payroll: { ...model.config, access: ACCESS },
      small: { ...model.config, context_tokens: 4096 },
    },
    mcp_servers: SKIP_WITHOUT_LANDLOCK ? {} : {
      ledger: createCommandEntry("../access/payroll_server.js", {
        permissions: { read: [getFixturePath("access")] },
        access: ACCESS,
      }),
    },
    agents: {
      default: { tool_groups: ["extensions", "files", "mcp"] },
      searcher: { model: "small" },
      payroll: { access: ACCESS },
      confidential: { model: "payroll" },
    },
    connections: { payroll: { origins: ["https://payroll.example"] } },
    plugins: [
      PAYROLL_ENTRY,
      { use: "bank.ts", permissions: { connections: ["payroll"] }, access: ACCESS },
      { use: "filler.ts" },
    ],
  };
  const files = { "bank.ts": "export function install() {}", "filler.ts": FILLER_PLUGIN };
  server = resources.use(await startBulkhead({ config, files }));
  admin = server.as("admin");
  await changeRoles("alice", { grant: ["hr"] });
  [alice, bob] = await Promise.all(["alice", "bob"].map(createUser));
  await alice.action("payroll", "show");
  const [{ entry }] = (await alice.get("/api/plugins")).body;
  const ticket = await alice.browser.post("/api/plugins/payroll/ticket", { entry, base: server.url });
  const { url } = (await alice.get("/api/webhooks")).body.find(({ name }) => name === "changed");
  Object.assign(issued, { entry, frame: ticket.body.entry, webhook: new URL(url).pathname });
});
Deno.test.afterAll(() => resources.disposeAsync());

const callMcp = (user, method, params = {}, path = "/mcp") =>
  user.post(path, { jsonrpc: "2.0", id: 1, method, params }, MCP_HEADERS);

async function postRun(user, body) {
  model.script("salary");
  const response = await user.post(`/api/threads/${await createThread(user)}/runs`, body);
  return response.status === 200 ? { status: 200, body: response.body } : response;
}

async function callAsModel(user, name, args = {}, agent = undefined) {
  model.script(createToolCallReply(name, args), "Done");
  await runThread(user, { message: "Go", agent });
  return { body: model.requests[1].results };
}

/** Each requests the resource called `name`. An allowed request's response contains "salary", unless it states another. */
const REQUESTS = {
  "an action": (user, name) => user.action(name, "show"),
  "an asset": (user, name) => user.get(issued.entry.replace("payroll", name)),
  "a page's ticket": [
    (user, name) =>
      user.browser.post(`/api/plugins/${name}/ticket`, { entry: issued.entry, base: server.url }),
    /frames/,
  ],
  "an HTTP tool": (user, name) => user.tool(`${name}_show`),
  "an MCP tool": (user, name) => callMcp(user, "tools/call", { name: `${name}_show` }),
  "an agent's MCP endpoint": [(user, name) => callMcp(user, "tools/list", {}, `/mcp/${name}`), /read_file/],
  "the model's tool call": (user, name) => callAsModel(user, `${name}_show`),
  "the tool picker": (user, name) => postRun(user, { tool: { name: `${name}_show` } }),
  "a virtual file": (user, name) => user.tool("read_file", { file_path: `/${name}/a` }),
  "a virtual file in a conversation": (user, name) =>
    callAsModel(user, "read_file", { file_path: `/${name}/a` }),
  "a connection": [
    (user, name) => user.call("PUT", `/api/connections/${name}`, { value: "a secret value" }),
    /"connected":true/,
  ],
  "a webhook's rotation": [(user, name) => user.post(`/api/webhooks/${name}/unused/rotate`), /webhooks/],
  "an agent": (user, name) => postRun(user, { agent: name, message: "Hi" }),
  ...!SKIP_WITHOUT_LANDLOCK && {
    "an MCP server's tool": (user, name) => user.tool(`ledger__${name}`),
    "an MCP server's resource": (user, name) => callMcp(user, "resources/read", { uri: `ledger://${name}` }),
    "an MCP server's prompt": (user, name) => callMcp(user, "prompts/get", { name: `ledger__${name}` }),
  },
  "a model": (user, name) => postRun(user, { model: name, message: "Hi" }),
};

/** Each resolves to a listing that contains "payroll" only for an allowed user. */
const LISTINGS = {
  "plugins and pages": async (user) => (await user.get("/api/plugins")).body,
  "HTTP tools": async (user) => (await user.get("/api/tools")).body,
  "MCP tools": async (user) => (await callMcp(user, "tools/list")).body,
  "agents": async (user) => (await user.get("/api/agent")).body.agents,
  "models": async (user) => ({ ...(await user.get("/api/agent")).body, agents: undefined }),
  "mounts": async (user) => (await user.tool("ls", { path: "/" })).body,
  "a file search": async (user) => (await user.tool("grep", { pattern: "salary" })).body,
  "a tool search": (user) => callAsModel(user, "search_available_tools", { query: "handles" }, "searcher"),
  ...!SKIP_WITHOUT_LANDLOCK && {
    "MCP resources": async (user) => (await callMcp(user, "resources/list")).body,
    "MCP prompts": async (user) => (await callMcp(user, "prompts/list")).body,
  },
  "connections": async (user) => (await user.get("/api/connections")).body,
  "webhooks": async (user) => (await user.get("/api/webhooks")).body,
  async "the model's request"(user) {
    model.script("Hello");
    await runThread(user, "Hi");
    return model.requests[0].body;
  },
  async "the users of a schedule"(user) {
    const getLastRun = async () => (await admin.get("/api/admin/schedules")).body[0].last_run;
    const previous = await getLastRun();
    const lineCount = server.stderr.length;
    assert.equal((await admin.post("/api/admin/schedules/payroll/sync/run")).status, 202);
    const { call_count } = await waitUntil(async () => {
      const lastRun = await getLastRun();
      return lastRun?.finished_at && lastRun.started_at !== previous?.started_at && lastRun;
    });
    const listLines = () => server.stderr.slice(lineCount).filter((line) => line.includes("synced"));
    await waitUntil(() => listLines().length === call_count);
    return listLines().filter((line) => line.includes(user.id));
  },
};

const summarizeResponse = ({ status, body }, name) => JSON.stringify([status, body]).replaceAll(name, "NAME");

function testInterfaces(state, getUser, isAllowed) {
  for (const [title, entry] of Object.entries(REQUESTS)) {
    const [sendRequest, expected = /salary/] = [entry].flat();
    Deno.test(`${state}: ${title} ${isAllowed ? "answers" : "answers like one that does not exist"}`, async () => {
      const response = await sendRequest(getUser(), "payroll");
      if (isAllowed) return assert.match(JSON.stringify(response.body), expected);
      const missing = await sendRequest(getUser(), "missing");
      assert.equal(
        summarizeResponse(response, "payroll"),
        summarizeResponse(missing, "missing").replaceAll("payroll", "NAME"),
      );
    });
  }
  for (const [title, getListing] of Object.entries(LISTINGS)) {
    Deno.test(`${state}: the listing of ${title} ${isAllowed ? "includes" : "omits"} the resource`, async () => {
      const listing = JSON.stringify(await getListing(getUser()));
      assert.equal(listing.includes("payroll"), isAllowed, listing);
    });
  }
}

const getIssuedStatuses = () =>
  Promise.all(
    [issued.frame, issued.webhook].map(async (path) => (await createClient(server.url).get(path)).status),
  );

const hasOwnProcess = async () =>
  JSON.stringify((await admin.get("/api/extensions")).body).includes('"alice"');

testInterfaces("allowed", () => alice, true);
testInterfaces("denied", () => bob, false);

Deno.test("a tool needs the plugin's role, its own role, and an entry in the allow list", async () => {
  const getStatuses = (user) =>
    Promise.all(["pay_bonus", "erase_all"].map(async (name) => (await user.tool(name)).status));
  assert.deepEqual(await getStatuses(alice), [404, 404]);
  for (const name of ["alice", "bob"]) await changeRoles(name, { grant: ["finance"] });
  assert.deepEqual([await getStatuses(alice), await getStatuses(bob)], [[200, 404], [404, 404]]);
});

Deno.test("the admin role implies no other role", async () => {
  assert.equal((await admin.action("payroll", "show")).status, 404);
});

Deno.test("a denied plugin's middleware still runs", async () => {
  assert.equal((await bob.tool("ls", { probe: true })).body.content, "seen by middleware");
});

Deno.test("an open agent does not give access to its restricted model", async () => {
  assert.equal((await postRun(bob, { agent: "confidential", message: "Hi" })).status, 422);
  assert.equal(model.requests.length, 0);
});

Deno.test("members are refused every admin route", async () => {
  for (const path of ["/api/extensions", "/api/admin/users", "/api/admin/events", "/api/admin/schedules"]) {
    assert.equal((await alice.get(path)).status, 403, path);
  }
  assert.equal((await alice.post("/api/admin/users/alice/roles", { grant: ["admin"] })).status, 403);
});

Deno.test("denied requests are events, and filtered listings are not", async () => {
  const listDenials = async (user) =>
    (await admin.get(`/api/admin/events?type=access.denied&user=${user}`)).body.items;
  const carol = await inviteUser(server, "carol");
  for (const path of ["/api/plugins", "/api/tools", "/api/agent"]) await carol.get(path);
  await carol.tool("payroll_show");
  await carol.tool("read_file", { file_path: "/payroll/a" });
  await carol.get("/api/extensions");
  const denials = await waitUntil(async () =>
    (await listDenials("carol")).length >= 3 && listDenials("carol")
  );
  assert.deepEqual(denials.map(({ plugin, target }) => `${plugin} ${target}`).sort(), [
    "null GET /api/extensions",
    "payroll payroll",
    "payroll payroll_show",
  ]);
});

Deno.test("a denied MCP resource or prompt is an event, and an unknown prompt is not a denial", {
  ignore: SKIP_WITHOUT_LANDLOCK,
}, async () => {
  const dave = createClient(server.url, await server.home.addUser("dave"));
  await callMcp(dave, "resources/read", { uri: "ledger://payroll" });
  for (const name of ["ledger__payroll", "other__payroll"]) await callMcp(dave, "prompts/get", { name });
  const { items } = (await admin.get("/api/admin/events?user=dave")).body;
  assert.deepEqual(items.map(({ type, target, outcome }) => `${type} ${target} ${outcome}`).sort(), [
    "access.denied ledger__prompts/get denied",
    "access.denied ledger__resources/read denied",
    "prompt.get null unknown",
  ]);
});

Deno.test("audit --user prints what one user can reach", async () => {
  const report = JSON.parse(await server.home.run(["audit", "--user", "alice", "--json"]));
  assert.deepEqual([report.granted_roles, report.plugins[0].tools], [["hr", "finance"], [
    "payroll_show",
    "pay_bonus",
    "send_payslip",
  ]]);
  const text = await server.home.run(["audit", "--user", "bob"]);
  assert.match(text, /^Roles: finance$/m);
  assert.doesNotMatch(text, /payroll/);
});

Deno.test("the terminal's user has only the roles that are granted to it", async () => {
  await using home = await createHome({ config: { model: model.config, plugins: [PAYROLL_ENTRY] } });
  async function hasPayrollTool() {
    model.script("Hello");
    await home.run(["chat", "-n", "Hi"]);
    return model.requests[0].tools.includes("payroll_show");
  }
  assert.equal(await hasPayrollTool(), false);
  await home.run(["users", "grant", "local", "hr"]);
  assert.equal(await hasPayrollTool(), true);
});

Deno.test("revoking a role ends a run of its agent, and a call that waited for approval does not run", async () => {
  assert.deepEqual([await getIssuedStatuses(), await hasOwnProcess()], [[200, 200], !SKIP_WITHOUT_LANDLOCK]);
  model.script(createToolCallReply("send_payslip"), { text: ["Thinking", new Promise(() => {})] }, "Done");
  const waiting = await startRun(alice, "Send it");
  const approval = await waiting.next("approval");
  const streaming = await startRun(alice, { agent: "payroll", message: "Hi" });
  await streaming.next("delta");

  await server.home.run(["users", "revoke", "alice", "hr"]);
  assert.match((await streaming.finished).done.detail, /agent "payroll"/);
  await waitUntil(async () => (await alice.get("/api/plugins")).body.length === 0);
  await waitUntil(async () => (await alice.browser.get("/api/plugins")).body.length === 0);
  await answerApproval(alice, waiting.threadId, approval.approval, true);
  await waiting.finished;
  assert.match(model.requests.at(-1).results[0], /removed or replaced/);
  assert.ok(!model.requests.at(-1).tools.includes("send_payslip"));
});

Deno.test("just revoked: the tickets and webhook URLs that were issued stop working", async () => {
  await waitUntil(async () => `${await getIssuedStatuses()}` === "404,404");
});

Deno.test(
  "just revoked: the user's own sandbox processes stop",
  { ignore: SKIP_WITHOUT_LANDLOCK },
  async () => {
    await waitUntil(async () => !await hasOwnProcess());
  },
);

testInterfaces("just revoked", () => alice, false);
