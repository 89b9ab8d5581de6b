/** What the MCP servers behind Bulkhead offer to a client of `/mcp`. */
import assert from "node:assert/strict";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createCommandEntry } from "../support/mcp_servers.ts";
import { getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";
import { assertToolSucceeds, connectMcp, REVISIONS } from "../support/tools.ts";

let server, admin;
const readState = async (name) => JSON.parse(await assertToolSucceeds(admin, `${name}__state`));
const readText = async (mcp, uri) => (await mcp.readResource({ uri })).contents[0].text;
const listUris = async (mcp) => (await mcp.listResources()).resources.map(({ uri }) => uri);

const test = (name, fn) => Deno.test({ name, fn, ignore: SKIP_WITHOUT_LANDLOCK });

Deno.test.beforeAll(async () => {
  if (SKIP_WITHOUT_LANDLOCK) return;
  const config = {
    agents: { files: { tool_groups: ["files"] } },
    mcp_servers: {
      open: createCommandEntry("library.js", { args: ["open"] }),
      closed: createCommandEntry("library.js", { args: ["closed"], access: { roles: ["admin"] } }),
      kit: createCommandEntry("kit.js", { tools: ["result"] }),
      tools_only: createCommandEntry("library.js", { args: ["tools_only"], tools: ["state"] }),
      prompts_only: createCommandEntry("library.js", {
        args: ["prompts_only"],
        tools: ["prompts/get"],
        access: { tools: { "prompts/get": ["writer"] } },
      }),
    },
    plugins: [{ use: getFixturePath("mcp_servers/read_guard.ts"), permissions: { agent: ["middleware"] } }],
  };
  server = await startBulkhead({ config });
  admin = server.as("admin");
});

Deno.test.afterAll(() => server?.[Symbol.asyncDispose]());

test("the list of resources merges all pages of all servers, without invalid or repeated items", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[0]);
  assert.deepEqual(
    await listUris(mcp),
    ["open", "closed"].flatMap((name) => [
      `doc://${name}/first`,
      `doc://${name}/second`,
      `bulkhead://${name}/doc://common`,
    ]),
  );
});

test("a read goes to the server that lists the URI or its template, and to no other", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[0]);
  const uris = ["doc://open/first", "doc://closed/first", "doc://closed/unlisted"];
  assert.deepEqual(await Promise.all(uris.map((uri) => readText(mcp, uri))), ["open", "closed", "closed"]);
  await assert.rejects(readText(mcp, "doc://nowhere"), /not found/i);
  assert.deepEqual((await readState("open")).readUris, ["doc://open/first"]);
});

test("a URI that two servers list is read only under its qualified form", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[0]);
  const uri = "bulkhead://closed/doc://common";
  await assert.rejects(readText(mcp, "doc://common"), { message: new RegExp(`Several servers.*${uri}`) });
  assert.deepEqual((await mcp.readResource({ uri })).contents, [{ uri, text: "closed" }]);
});

test("a qualified URI does not reach a server that the user may not use", async () => {
  await using mcp = await connectMcp(server, server.as("alice"), REVISIONS[0]);
  await assert.rejects(readText(mcp, "bulkhead://closed/doc://common"), /not found/i);
  assert.equal(await readText(mcp, "doc://common"), "open");
});

test("a missing resource and an invalid result are errors", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[0]);
  await assert.rejects(readText(mcp, "doc://open/missing"), /not found/i);
  await assert.rejects(readText(mcp, "doc://open/invalid"), /"open" sent an invalid result/);
});

test("prompts and completions reach their server under its own names", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[1]);
  assert.deepEqual((await mcp.listPrompts()).prompts, [{ name: "open__greet" }, { name: "closed__greet" }]);
  const { messages } = await mcp.getPrompt({ name: "closed__greet", arguments: { who: "you" } });
  assert.equal(messages[0].content.text, "closed greet you");
  const completeRef = async (ref) =>
    (await mcp.complete({ ref, argument: { name: "a", value: "" } })).completion.values;
  assert.deepEqual(await completeRef({ type: "ref/prompt", name: "closed__greet" }), ["closed greet"]);
  assert.deepEqual(await completeRef({ type: "ref/resource", uri: "doc://closed/{id}" }), [
    "closed doc://closed/{id}",
  ]);
});

test("a prompt is recorded by its name, and a resource without its URI", async () => {
  await using mcp = await connectMcp(server, server.as("bob"), REVISIONS[0]);
  await mcp.getPrompt({ name: "open__greet", arguments: { who: "you" } });
  await readText(mcp, "doc://common");
  for (const [type, target] of [["prompt.get", "greet"], ["resource.read", null]]) {
    const event = await waitUntil(async () =>
      (await admin.get(`/api/admin/events?user=bob&type=${type}`)).body.items[0]
    );
    assert.partialDeepStrictEqual(event, { plugin: "open", target, outcome: "ok" });
  }
});

test("a server that the user may not use has no resources or prompts", async () => {
  await using mcp = await connectMcp(server, server.as("alice"), REVISIONS[0]);
  const lists = [await mcp.listResources(), await mcp.listResourceTemplates(), await mcp.listPrompts()];
  for (const list of lists) {
    assert.deepEqual(new Set(JSON.stringify(list).match(/open|closed/g)), new Set(["open"]));
  }
  // The only server that alice may use answers for every URI.
  assert.equal(await readText(mcp, "doc://closed/first"), "open");
  await assert.rejects(mcp.getPrompt({ name: "closed__greet", arguments: {} }), /Unknown prompt/);
});

test("an allow list and tool rules apply to resources and prompts", async () => {
  await server.home.run(["users", "grant", "bob", "writer"]);
  await using mcp = await connectMcp(server, server.as("bob"), REVISIONS[0]);
  await waitUntil(async () => (await mcp.listPrompts()).prompts.length > 1);
  assert.deepEqual((await mcp.listPrompts()).prompts, [{ name: "open__greet" }, {
    name: "prompts_only__greet",
  }]);
  assert.doesNotMatch(`${await listUris(mcp)}`, /_only/);
  await assert.rejects(mcp.getPrompt({ name: "tools_only__greet", arguments: {} }), /Unknown prompt/);
  const { plugins } = JSON.parse(await server.home.run(["audit", "--user", "bob", "--json"]));
  assert.deepEqual(
    Object.fromEntries(plugins.map(({ name, read_methods }) => [name, `${read_methods}`])),
    {
      open: "resources/read,prompts/get",
      kit: "",
      tools_only: "",
      prompts_only: "prompts/get",
      read_guard: "",
    },
  );
});

test("a guard can refuse a read, which then does not reach the server", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[0]);
  await assert.rejects(readText(mcp, "doc://open/refuse"), /Refused open__resources\/read/);
  await assert.rejects(readText(mcp, "doc://open/throw"), /"read_guard".* failed/);
  await assert.rejects(
    mcp.getPrompt({ name: "open__greet", arguments: { who: "refuse" } }),
    /Refused open__prompts\/get/,
  );
  assert.doesNotMatch(`${(await readState("open")).readUris}`, /refuse|throw/);
  const { items } = (await admin.get("/api/admin/events?user=admin&type=resource.read&limit=2")).body;
  assert.deepEqual(items.map(({ outcome }) => outcome), ["guard_failed", "vetoed"]);
});

test("a guard can redact a resource or a prompt", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[1]);
  assert.equal(await readText(mcp, "doc://open/redact"), "***");
  const { messages } = await mcp.getPrompt({ name: "open__greet", arguments: { who: "redact" } });
  assert.deepEqual(messages, [{ role: "user", content: { type: "text", text: "*** greet redact" } }]);
});

test("an agent without the group mcp has no resources or prompts", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[0], { path: "/mcp/files" });
  assert.deepEqual([await listUris(mcp), (await mcp.listPrompts()).prompts], [[], []]);
  await assert.rejects(readText(mcp, "doc://common"), /not found/i);
});

test("the direct path and the SDK give the same content parts and structured content", async () => {
  const result = {
    content: [
      { type: "image", data: "AAAA", mimeType: "image/png" },
      { type: "resource_link", uri: "doc://common", name: "link" },
      { type: "resource", resource: { uri: "doc://common", text: "é" } },
    ],
    structuredContent: { count: 1 },
    isError: false,
  };
  // An unknown key in `params` sends the call to the SDK.
  for (const extraParams of [{}, { unknownKey: true }]) {
    const params = { name: "kit__result", arguments: result, ...extraParams };
    const { body } = await admin.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params });
    assert.deepEqual(body.result, result);
  }
});

for (const revision of REVISIONS) {
  test(`on ${revision}, a flood of progress is relayed only in part`, async () => {
    await using mcp = await connectMcp(server, admin, revision);
    const values = [];
    await mcp.callTool({ name: "open__flood" }, { onprogress: ({ progress }) => values.push(progress) });
    assert.deepEqual(values.slice(0, 3), [0, 1, 2]);
    assert.ok(values.length < 500);
  });

  test(`on ${revision}, cancelling a read reaches the server`, async () => {
    await using mcp = await connectMcp(server, admin, revision);
    const { cancellationCount } = await readState("open");
    const [uri, controller] = [`doc://open/${revision}/pending`, new AbortController()];
    const rejected = assert.rejects(mcp.readResource({ uri }, { signal: controller.signal }));
    await waitUntil(async () => (await readState("open")).readUris.includes(uri));
    controller.abort();
    await rejected;
    await waitUntil(
      async () => (await readState("open")).cancellationCount > cancellationCount,
      undefined,
      20_000,
    );
  });

  test(`on ${revision}, a server's new resource is announced`, async () => {
    let resources = [];
    const listChanged = {
      resources: { onChanged: (_error, items) => resources = items ?? resources, debounceMs: 0 },
    };
    await using mcp = await connectMcp(server, admin, revision, { listChanged });
    await mcp.callTool({ name: "open__add", arguments: { uri: `doc://${revision}` } });
    await waitUntil(() => resources.some(({ uri }) => uri === `doc://${revision}`));
  });
}

test("a server cannot answer for a URI of another server by listing it", async () => {
  await using mcp = await connectMcp(server, admin, REVISIONS[0]);
  const qualifiedUri = "bulkhead://closed/doc://closed/claimed";
  for (const uri of ["doc://closed/claimed", qualifiedUri]) {
    await assertToolSucceeds(admin, "open__add", { uri });
  }
  await assert.rejects(readText(mcp, "doc://closed/claimed"), /Several servers/);
  assert.equal(await readText(mcp, qualifiedUri), "closed");
  assert.ok((await listUris(mcp)).includes(`bulkhead://open/${qualifiedUri}`));
});
