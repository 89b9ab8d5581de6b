import assert from "node:assert/strict";
import { startBulkhead, waitUntil } from "../support/server.ts";
import {
  connectMcp,
  createPreApprovedUser,
  createToolFixtureEntry,
  getKitToolName,
  readMarks,
  REVISIONS,
} from "../support/tools.ts";

const ACCEPT = { accept: "application/json, text/event-stream" };
let server, alice, trusted;
const waitForMark = (label) => waitUntil(async () => (await readMarks(server)).includes(label), label);

Deno.test.beforeAll(async () => {
  server = await startBulkhead({
    config: {
      agents: { default: { tool_groups: ["extensions", "files"] } },
      plugins: [createToolFixtureEntry("kit")],
    },
  });
  alice = server.as("alice");
  trusted = await createPreApprovedUser(server);
});

Deno.test.afterAll(() => server[Symbol.asyncDispose]());

for (const revision of REVISIONS) {
  Deno.test(`the official client on ${revision} lists the tools of /api/tools, with read-only hints`, async () => {
    await using mcp = await connectMcp(server, alice, revision);
    const { tools } = await mcp.listTools();
    const toSummary = ({ name, description }) => [name, description];
    assert.deepEqual(tools.map(toSummary), (await alice.get("/api/tools")).body.map(toSummary));
    assert.deepEqual(tools.find(({ name }) => name.includes("strict")).inputSchema, {
      type: "object",
      properties: { count: { type: "integer" }, anything: {}, never: { not: {} } },
      required: ["count"],
      additionalProperties: false,
    });
    const readOnly = tools.filter(({ annotations }) => annotations.readOnlyHint).map(({ name }) => name);
    assert.deepEqual(readOnly, ["ls", "read_file", "glob", "grep", "echo"]);
  });

  Deno.test(`the official client on ${revision} calls tools as the token's user`, async () => {
    const bob = server.as("bob");
    await using mcp = await connectMcp(server, bob, revision);
    const call = async (name, args = undefined) => {
      const { content, isError } = await mcp.callTool({ name, arguments: args });
      return [isError, content[0].text];
    };
    assert.deepEqual(await call("echo", { a: "é" }), [false, '{"a":"é"}']);
    const [, context] = await call(getKitToolName("context"));
    assert.equal(JSON.parse(context).principal.userId, (await bob.get("/api/auth/me")).body.user_id);
    assert.deepEqual(await call("fail"), [true, "Plugin tool unavailable or input rejected."]);
    assert.deepEqual(await call(getKitToolName("strict")), [
      true,
      "Invalid plugin tool input. count: is required",
    ]);
    await assert.rejects(call(getKitToolName("hidden")), {
      code: -32602,
      message: /Unknown tool/,
    });
  });

  Deno.test(`on ${revision}, a tool that needs approval runs only for a pre-approved token`, async () => {
    for (const [user, label] of [[alice, "refused"], [trusted, revision]]) {
      await using mcp = await connectMcp(server, user, revision);
      const { isError } = await mcp.callTool({ name: "risky", arguments: { label } });
      assert.equal(isError, user === alice);
      assert.equal((await readMarks(server)).includes(label), user === trusted);
    }
  });

  Deno.test(`on ${revision}, cancelling aborts that call, and not another client's with the same id`, async () => {
    await using first = await connectMcp(server, alice, revision);
    await using second = await connectMcp(server, alice, revision);
    const calls = [];
    for (const [index, mcp] of [first, second].entries()) {
      const [label, controller] = [`${revision} ${index}`, new AbortController()];
      const result = mcp.callTool({ name: "wait", arguments: { label } }, { signal: controller.signal });
      calls.push({ label, controller, rejected: assert.rejects(result) });
      await waitForMark(`${label} started`);
    }
    for (const { label, controller, rejected } of calls) {
      assert.ok(!(await readMarks(server)).includes(`${label} aborted`));
      controller.abort();
      await Promise.all([rejected, waitForMark(`${label} aborted`)]);
    }
  });
}

function createToolCall(revision, params = {}) {
  const isModern = revision === REVISIONS[1];
  const _meta = isModern
    ? {
      "io.modelcontextprotocol/protocolVersion": revision,
      "io.modelcontextprotocol/clientCapabilities": {},
    }
    : undefined;
  return {
    body: { jsonrpc: "2.0", id: 7, method: "tools/call", params: { name: "mark", _meta, ...params } },
    headers: {
      ...ACCEPT,
      "mcp-protocol-version": revision,
      ...(isModern && { "mcp-method": "tools/call", "mcp-name": params.name ?? "mark" }),
    },
  };
}

async function postMcp({ body, headers }) {
  const { status, headers: responseHeaders, body: message } = await alice.post("/mcp", body, headers);
  return {
    status,
    // The SDK answers a call with an event stream, which the request accepts.
    isDirect: responseHeaders.get("content-type") === "application/json",
    message: typeof message === "string" ? JSON.parse(message.match(/^data: (.*)/m)?.[1] ?? "null") : message,
  };
}

/** Each has the `params` of a call, and whether its result is an error. */
const DIFFERENTIAL_CASES = {
  "a null result": [{ arguments: { label: "" } }, false],
  "no arguments": [{ name: "echo" }, false],
  "nested and non-ASCII arguments": [
    { name: "echo", arguments: { a: [1, { b: null }], "é\n": "😀\ud800" } },
    false,
  ],
  "the largest result": [{ name: "repeat", arguments: { text: "x", times: 65_534 } }, false],
  "an oversized result": [{ name: "repeat", arguments: { text: "x", times: 65_535 } }, true],
  "oversized arguments": [{ name: "measure", arguments: { text: "x".repeat(300_000) } }, true],
  "arguments that violate the schema": [{ name: getKitToolName("strict"), arguments: { count: "2" } }, true],
  "a thrown error": [{ name: "fail", arguments: {} }, true],
  "a PublicError": [{ name: "fail", arguments: { how: "public" } }, true],
  "a missing approval": [{ name: "risky", arguments: {} }, true],
  "a built-in tool": [{ name: "ls", arguments: {} }, false],
};

for (const [description, [params, isError]] of Object.entries(DIFFERENTIAL_CASES)) {
  Deno.test(`the direct tools/call path answers as the SDK does for ${description}`, async () => {
    for (const revision of ["2025-03-26", "2025-06-18", ...REVISIONS]) {
      for (const [id, meta] of [[0, {}], ["request 1", { progressToken: 1 }]]) {
        const sendCall = (extraParams) => {
          const { body, headers } = createToolCall(revision, { ...params, ...extraParams });
          body.params._meta = { ...body.params._meta, ...meta };
          return postMcp({ body: { ...body, id }, headers });
        };
        const direct = await sendCall({});
        assert.deepEqual([direct.isDirect, direct.message.result.isError], [true, isError]);
        // An unknown key in `params` sends the call to the SDK.
        assert.deepEqual(await sendCall({ unknownKey: true }), { ...direct, isDirect: false });
      }
    }
  });
}

Deno.test("a slow call gets its response, and a disconnect cancels one whose body took several reads", async () => {
  const startCall = (label, signal = undefined) => {
    const { body, headers } = createToolCall(REVISIONS[0], {
      name: "wait",
      arguments: { label, padding: "x".repeat(200_000) },
    });
    const init = { headers: { ...headers, "content-type": "application/json", "mcp-session-id": label } };
    return alice.fetch("/mcp", { ...init, method: "POST", body: JSON.stringify(body), signal });
  };
  const slow = await startCall("slow");
  const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 7 } };
  await server.as("bob").post("/mcp", cancel, { ...ACCEPT, "mcp-session-id": "slow" });

  const disconnection = new AbortController();
  await startCall("left", disconnection.signal);
  await waitForMark("left started");
  disconnection.abort();
  await waitForMark("left aborted");

  assert.ok(!(await readMarks(server)).includes("slow aborted"));
  await alice.post("/mcp", cancel, { ...ACCEPT, "mcp-session-id": "slow" });
  assert.equal(
    (await slow.json()).result.content[0].text,
    "The tool call was cancelled while it ran. It may have finished.",
  );
});

Deno.test("a call that breaks the protocol in any one way is refused and does not run", async () => {
  const [legacy, modern] = REVISIONS.map((revision) =>
    createToolCall(revision, { arguments: { label: "malformed" } })
  );
  const overrideHeader = (call, name, value) => ({ ...call, headers: { ...call.headers, [name]: value } });
  const overrideBody = (call, fields) => ({ ...call, body: { ...call.body, ...fields } });
  const overrideParams = (call, fields) => overrideBody(call, { params: { ...call.body.params, ...fields } });
  const malformedCalls = [
    ...[legacy, modern].flatMap((call) => [
      overrideHeader(call, "content-type", "text/plain"),
      overrideHeader(call, "mcp-protocol-version", "1999-01-01"),
      overrideHeader(call, "mcp-protocol-version", "2099-01-01"),
      overrideBody(call, { jsonrpc: "1.0" }),
      overrideBody(call, { unknownKey: true }),
      overrideBody(call, { id: null }),
      overrideBody(call, { id: {} }),
      overrideParams(call, { arguments: [] }),
      overrideParams(call, { _meta: 1 }),
    ]),
    overrideHeader(legacy, "accept", "text/html"),
    overrideHeader(modern, "mcp-method", "tools/list"),
    overrideHeader(modern, "mcp-name", "echo"),
    { ...modern, headers: ACCEPT },
    { ...legacy, headers: modern.headers },
    { ...modern, headers: legacy.headers },
    overrideParams(legacy, { _meta: { "io.modelcontextprotocol/protocolVersion": null } }),
    overrideParams(modern, { _meta: { "io.modelcontextprotocol/protocolVersion": REVISIONS[1] } }),
    overrideParams(modern, { requestState: 1 }),
  ];
  for (const call of malformedCalls) assert.ok((await postMcp(call)).message.error, JSON.stringify(call));
  assert.equal((await postMcp(overrideBody(legacy, { id: undefined }))).status, 202);
  assert.ok(!(await readMarks(server)).includes("malformed"));
});

Deno.test("/mcp needs a token, a known origin, and a bounded JSON body", async () => {
  const ping = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
  const getStatus = async (body, headers = {}) =>
    (await alice.post("/mcp", body, { ...ACCEPT, ...headers })).status;
  assert.equal((await server.as("nobody").post("/mcp", ping, ACCEPT)).status, 401);
  assert.equal(await getStatus(ping, { origin: "https://other.example" }), 403);
  assert.equal(await getStatus(ping.padEnd(1024 * 1024)), 200);
  assert.equal(await getStatus(ping.padEnd(1024 * 1024 + 1)), 413);
  for (const body of ["", "{", "null", "[".repeat(1000) + "]".repeat(1000)]) {
    assert.equal(await getStatus(body), 400);
  }
  assert.equal((await alice.get("/mcp", ACCEPT)).status, 405);
});
