/** Content negotiation, parameter headers, agents' URLs, list changes and approvals on `/mcp`. */
import assert from "node:assert/strict";
import { startBulkhead, waitUntil } from "../support/server.ts";
import {
  connectMcp,
  createToolFixtureEntry,
  getKitToolName,
  readMarks,
  REVISIONS,
} from "../support/tools.ts";

const ELICITATION = { capabilities: { elicitation: {} } };
let server, alice;

Deno.test.beforeAll(async () => {
  server = await startBulkhead({
    config: {
      agents: {
        default: { tool_groups: ["extensions"] },
        private: { tool_groups: ["private"] },
        hr: { access: { roles: ["hr"] } },
      },
      plugins: [
        createToolFixtureEntry("kit", { access: { tools: { "secret_*": ["admin"] } } }),
        createToolFixtureEntry("conformance"),
      ],
    },
  });
  alice = server.as("alice");
});

Deno.test.afterAll(() => server[Symbol.asyncDispose]());

/** Posts a `tools/call` of revision 2026-07-28, from a client that supports elicitation. */
function postModernCall(user, params, headers = {}) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISIONS[1],
    "io.modelcontextprotocol/clientCapabilities": ELICITATION.capabilities,
  };
  return user.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: { ...params, _meta } }, {
    "mcp-protocol-version": REVISIONS[1],
    "mcp-method": "tools/call",
    "mcp-name": params.name,
    ...headers,
  });
}

Deno.test("a client that does not accept events gets JSON", async () => {
  const clientInfo = { name: "curl", version: "1" };
  const requests = [
    { method: "initialize", params: { protocolVersion: REVISIONS[0], capabilities: {}, clientInfo } },
    { method: "tools/list" },
    { method: "tools/call", params: { name: "echo" } },
  ];
  for (const accept of ["*/*", "application/json", "application/*", ""]) {
    for (const request of requests) {
      const { status, body } = await alice.post("/mcp", { jsonrpc: "2.0", id: 1, ...request }, { accept });
      assert.deepEqual([status, body.id, "result" in body], [200, 1, true]);
    }
  }
});

Deno.test("a client that accepts only events gets them, and one that accepts neither type gets 406", async () => {
  const postPing = (accept) => alice.post("/mcp", { jsonrpc: "2.0", id: 1, method: "ping" }, { accept });
  assert.match((await postPing("text/event-stream")).body, /^data: .*"result"/m);
  assert.equal((await postPing("text/html")).status, 406);
});

Deno.test("an Mcp-Param header that disagrees with the arguments is a 400", async () => {
  const callWith = (headers) =>
    postModernCall(alice, { name: "test_headers", arguments: { region: "eu" } }, headers);
  assert.equal((await callWith({ "mcp-param-region": "eu" })).body.result.content[0].text, '"eu"');
  for (const headers of [{ "mcp-param-region": "us" }, {}]) {
    const { status, body } = await callWith(headers);
    assert.deepEqual([status, body.error.code], [400, -32020]);
  }
});

Deno.test("/mcp/AGENT offers that agent's tools and no others", async () => {
  await using mcp = await connectMcp(server, alice, REVISIONS[0], { path: "/mcp/private" });
  const name = getKitToolName("hidden");
  assert.deepEqual((await mcp.listTools()).tools.map((tool) => tool.name), [name]);
  assert.equal((await mcp.callTool({ name })).isError, false);
  await assert.rejects(mcp.callTool({ name: "echo" }), /Unknown tool/);
});

Deno.test("an agent that the user may not use answers like one that does not exist", async () => {
  for (const agent of ["hr", "missing", "constructor"]) {
    const { status, body } = await alice.post(`/mcp/${agent}`, { jsonrpc: "2.0", id: 1, method: "ping" });
    assert.deepEqual([status, body.detail], [404, "Agent not found."]);
  }
});

async function connectListener(user, revision) {
  const lists = [];
  const onChanged = (_error, tools) => tools && lists.push(tools.map(({ name }) => name));
  const mcp = await connectMcp(server, user, revision, {
    listChanged: { tools: { onChanged, debounceMs: 0 } },
  });
  // A 2025 client opens its stream in the background, before this request.
  await mcp.listTools();
  return Object.assign(mcp, { lists });
}

for (const [index, revision] of REVISIONS.entries()) {
  Deno.test(`on ${revision}, a new tool is announced only to users who may use it`, async () => {
    await using member = await connectListener(alice, revision);
    await using admin = await connectListener(server.as("admin"), revision);
    await alice.tool("learn", { name: `secret_${index}` });
    await waitUntil(() => admin.lists.at(-1)?.includes(`secret_${index}`));
    await alice.tool("learn", { name: `open_${index}` });
    await waitUntil(() => member.lists.at(-1)?.includes(`open_${index}`));
    assert.equal(member.lists.length, 1);
  });

  Deno.test(`on ${revision}, a tool that needs approval runs only if the user accepts`, async () => {
    await using mcp = await connectMcp(server, alice, revision, ELICITATION);
    for (const action of ["decline", "cancel", "accept"]) {
      const label = `${revision} ${action}`;
      const messages = [];
      mcp.setRequestHandler("elicitation/create", ({ params }) => {
        messages.push(params.message);
        return { action };
      });
      const { isError } = await mcp.callTool({ name: "risky", arguments: { label } });
      assert.deepEqual(
        [!isError, (await readMarks(server)).includes(label)],
        Array(2).fill(action === "accept"),
      );
      assert.equal(messages.length, 1);
      assert.match(messages[0], new RegExp(`"risky"[^]*"${label}"`));
    }
  });
}

Deno.test("an answer approves one call, by the user who was asked and with the arguments shown", async () => {
  const call = { name: "risky", arguments: { label: "shown" } };
  const { requestState } = (await postModernCall(alice, call)).body.result;
  const answered = { ...call, requestState, inputResponses: { approval: { action: "accept" } } };
  const getResultType = async (user, params) => (await postModernCall(user, params)).body.result.resultType;
  assert.equal(await getResultType(alice, { ...answered, arguments: { label: "other" } }), "input_required");
  assert.equal(await getResultType(server.as("bob"), answered), "input_required");
  assert.equal(await getResultType(alice, answered), "complete");
  assert.equal(await getResultType(alice, answered), "input_required");
  assert.deepEqual((await readMarks(server)).filter((label) => ["shown", "other"].includes(label)), [
    "shown",
  ]);
});
