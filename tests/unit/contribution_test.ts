import assert from "node:assert/strict";
import { testPlugin } from "bulkhead/testing";
import { getModelToolName } from "../../src/protocol/registration/tool_name.ts";

const handler = () => {};
const BASE = { namespace: "acme.test", title: "Test", backend: [{ name: "run", handler }] };
const createTool = (overrides) => ({
  name: "look",
  description: "Looks.",
  inputSchema: { type: "object" },
  handler,
  ...overrides,
});
const declareTools = (...each) => ({ tools: each.map(createTool) });
const declareSchema = (overrides) => declareTools({ inputSchema: { type: "object", ...overrides } });
const declareActions = (...names) => ({ backend: names.map((name) => ({ name, handler })) });
const declareFields = (...each) => ({
  fields: each.map((overrides) => ({
    key: "size",
    title: "Size",
    kind: "integer",
    default: 1,
    ...overrides,
  })),
});
const declareFieldCount = (count) =>
  declareFields(...Array.from({ length: count }, (_, index) => ({ key: `key${index}` })));
const declareInlineCode = (overrides) => ({
  frontend: { module: "test.v1", code: "export default {};", ...overrides },
});
const createString = (length) => "a".repeat(length);

/** For each message: the valid and the invalid changes at the boundary of its rule. */
const RULES = {
  "Unsupported plugin contract": [[{ apiVersion: 1 }], [{ apiVersion: 2 }, { apiVersion: "1" }, {
    apiVersion: true,
  }]],
  "A plugin must contribute a browser module, backend action or tool": [
    [{ backend: [], ...declareInlineCode() }, { backend: undefined, ...declareTools({}) }],
    [{ backend: [] }, { backend: undefined, tools: [], frontend: null }],
  ],
  "Model tools require unique names, descriptions and async handlers": [
    [
      declareTools({ name: createString(64) }),
      declareTools({ name: "a_1" }, { name: "b" }),
      declareTools({ approval: "required" }),
    ],
    [
      ...[createString(65), "", "Look", "1a", "a-b", "a\n", 1].map((name) => declareTools({ name })),
      declareTools({}, {}),
      declareTools({ description: " " }),
      declareTools({ handler: "run" }),
      declareTools({ approval: true }),
      { tools: "look" },
    ],
  ],
  "Invalid plugin object schema": [
    [
      declareSchema({ properties: { nested: { type: "object", properties: { config: {} } } } }),
      declareSchema({
        $schema: "http://json-schema.org/draft-07/schema#",
        properties: { at: { format: "unheard-of" } },
      }),
      declareSchema({ description: createString(65536 - 34) }),
    ],
    [
      ...[{ type: "array" }, {}, true, null, { type: ["object"] }].map((inputSchema) =>
        declareTools({ inputSchema })
      ),
      ...["$dynamicRef", "$recursiveRef"].map((key) =>
        declareSchema({ anyOf: [{ properties: { a: { [key]: "#" } } }] })
      ),
      ...["runtime", "config", "__proto__"].map((name) => declareSchema({ properties: { [name]: {} } })),
      ...["#", "#/$defs/absent", "#/type", "#anchor", "#/%", "other.json", "https://example.com/a", 1].map((
        $ref,
      ) => declareSchema({ $ref })),
      declareSchema({ $async: true }),
      declareSchema({ required: "a" }),
      declareSchema({ properties: { a: { type: "text" } } }),
      declareSchema({ properties: { a: { pattern: "(" } } }),
      declareSchema({ description: createString(65536 - 33) }),
      declareSchema(JSON.parse(`${'{"not":'.repeat(64)}{}${"}".repeat(64)}`)),
    ],
  ],
  "Backend actions require unique names and async handlers": [
    [declareActions(createString(64), "a-b_1")],
    [
      ...[createString(65), "", "Run", "-a", "a.b"].map((name) => declareActions(name)),
      declareActions("a", "a"),
      {
        backend: [{ name: "a" }],
      },
    ],
  ],
  "Unsupported browser transport": [
    [{ frontend: null }],
    [{ frontend: "index.js" }, { frontend: { module: "test.v1" } }, declareInlineCode({ root: "." })],
  ],
  "Browser code must be nonempty and at most 512 KiB": [
    [declareInlineCode({ code: "é".repeat(256 * 1024) })],
    [
      declareInlineCode({ code: "" }),
      declareInlineCode({ code: "é".repeat(256 * 1024) + ";" }),
      declareInlineCode({ code: 1 }),
    ],
  ],
  "Invalid settings contribution or namespace": [
    [{ namespace: createString(96) }, { namespace: "a0_.-" }, declareFieldCount(31)],
    [
      ...[createString(97), "", "Acme", "0a", "a/b", undefined].map((namespace) => ({ namespace })),
      { title: "" },
      { enabled: "true" },
      declareFieldCount(32),
    ],
  ],
  "Invalid or duplicate settings field": [
    [
      declareFields({ key: createString(64) }),
      declareFields({ minimum: 1, maximum: 1 }),
      declareFields({ kind: "boolean", default: false }),
      declareFields({ kind: "string", default: "🔖".repeat(256) }),
      declareFields({ kind: "string", default: createString(4096), maxLength: 4096 }),
    ],
    [
      ...[createString(65), "enabled", "Size", "a-b"].map((key) => declareFields({ key })),
      declareFields({}, {}),
      declareFields({ title: "" }),
      declareFields({ kind: "number" }),
      ...[1.5, "1", true, undefined].map((value) => declareFields({ default: value })),
      declareFields({ minimum: 2 }),
      declareFields({ maximum: 0 }),
      declareFields({ kind: "boolean", default: 0 }),
      declareFields({ kind: "string", default: createString(257) }),
      ...[0, 4097].map((maxLength) => declareFields({ kind: "string", default: "", maxLength })),
    ],
  ],
  "Invalid browser module or public settings fields": [
    [declareInlineCode({ module: createString(96) }), {
      ...declareFields({}),
      ...declareInlineCode({ publicFields: ["size"] }),
    }],
    [
      ...[createString(97), "a_b", "https://example.com/a.js"].map((module) => declareInlineCode({ module })),
      declareInlineCode({ publicFields: ["size"] }),
    ],
  ],
};

for (const [message, [validChanges, invalidChanges]] of Object.entries(RULES)) {
  Deno.test(`host.plugin enforces the rule "${message}"`, async () => {
    for (const change of validChanges) {
      await testPlugin((host) => assert.equal(host.plugin({ ...BASE, ...change }), true));
    }
    for (const change of invalidChanges) {
      const plugin = await testPlugin((host) =>
        assert.throws(() => host.plugin({ ...BASE, ...change }), { message })
      );
      assert.deepEqual(plugin.registration.contributions, []);
    }
  });
}

Deno.test("one plugin cannot register a namespace or a module twice", async () => {
  await testPlugin((host) => {
    host.plugin({ ...BASE, ...declareInlineCode() });
    assert.throws(() => host.plugin(BASE), { message: "Duplicate plugin namespace" });
    assert.throws(() => host.plugin({ ...BASE, ...declareInlineCode(), namespace: "b" }), {
      message: "Duplicate browser module",
    });
  });
});

Deno.test("a tool's name for the model is truncated, and kept unique by its hash", () => {
  assert.equal(getModelToolName("acme.notes", "count_notes"), "ext_acme_notes_count_notes_d8aad91f72da");
  const [one, other] = ["x", "y"].map((end) =>
    getModelToolName(`a-b.${createString(90)}`, createString(63) + end)
  );
  assert.match(one, /^ext_a_b_a{16}_a{25}_[0-9a-f]{12}$/);
  assert.notEqual(one, other);
});

Deno.test("middleware, routes and replacing a built-in each need their grant", async () => {
  const backend = { ls: handler, read: handler, write: handler };
  const installsByGrant = {
    middleware: (host) =>
      host.registerMiddleware(
        class {
          name = "m";
          beforeModel() {}
        },
      ),
    routes: (host) => host.registerBackendRoute("/a/", backend),
    replace_tools: (host) => host.registerTool(createTool({ name: "read_file" })),
  };
  for (const [grant, install] of Object.entries(installsByGrant)) {
    await testPlugin(install, { agent: [grant] });
    const others = Object.keys(installsByGrant).filter((other) => other !== grant);
    await assert.rejects(testPlugin(install, { agent: others }), new RegExp(`agent: \\[${grant}\\]`));
  }
});

Deno.test("registerTool rejects a malformed name", async () => {
  await testPlugin((host) => {
    host.registerTool(createTool({ name: `A-_${createString(61)}` }));
    for (const name of [createString(65), "ext_a", "a b", ""]) {
      assert.throws(() => host.registerTool(createTool({ name })), /unique names/);
    }
  });
});

Deno.test("registerBackendRoute rejects a malformed or reserved prefix", async () => {
  const backend = { ls: handler, read: handler, write: handler };
  await testPlugin((host) => {
    for (const prefix of ["/a/", "/company/know-how_2/", "/artifacts2/"]) {
      host.registerBackendRoute(prefix, backend);
    }
    for (const prefix of ["/", "/a", "a/", "/A/", "/a//", "/../", "/_a/"]) {
      assert.throws(() => host.registerBackendRoute(prefix, backend), /lower-case path/);
    }
    for (const prefix of ["/artifacts/", "/conversation_history/inner/"]) {
      assert.throws(() => host.registerBackendRoute(prefix, backend), /reserved/);
    }
  });
});

Deno.test("registerBackendRoute rejects a backend without ls, read and write", async () => {
  await testPlugin((host) => {
    assert.throws(() => host.registerBackendRoute("/b/", { read: handler }), /needs ls, read and write/);
  });
});

Deno.test("registerMiddleware needs a name and a valid hook", async () => {
  await testPlugin((host) => {
    assert.throws(() => host.registerMiddleware({ beforeModel: handler }), /needs a name/);
    assert.throws(
      () => host.registerMiddleware({ name: "typo", wrapToolcall: handler }),
      /did you mean "wrapToolCall"/,
    );
    assert.throws(() => host.registerMiddleware({ name: "empty" }), /none of the hooks/);
  });
});

Deno.test("registerMiddleware rejects a duplicate name", async () => {
  await testPlugin((host) => {
    host.registerMiddleware({ name: "m", beforeModel: handler });
    assert.throws(() => host.registerMiddleware({ name: "m", afterModel: handler }), /already has/);
  });
});

Deno.test("a key spelt as in another host is refused", async () => {
  await testPlugin((host) => {
    const misspellings = {
      apiVersion: { api_version: 2 },
      backend: { ...declareInlineCode(), backend: undefined, actions: BASE.backend },
      maxLength: declareFields({ max_length: 1 }),
      publicFields: declareInlineCode({ public_fields: [] }),
      inputSchema: { tools: [{ name: "look", description: "Looks.", parameters: {}, handler }] },
      approval: declareTools({ needsApproval: true }),
    };
    for (const [key, change] of Object.entries(misspellings)) {
      assert.throws(() => host.plugin({ ...BASE, ...change }), new RegExp(`did you mean "${key}"`));
    }
    const guard = { name: "guard", beforeModel: handler, wrap_tool_call: handler };
    assert.throws(() => host.registerMiddleware(guard), /did you mean "wrapToolCall"/);
  });
});
