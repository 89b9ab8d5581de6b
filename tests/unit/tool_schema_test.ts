import assert from "node:assert/strict";
import { testPlugin } from "bulkhead/testing";
import { z } from "zod";
import { parseToolSchema } from "../../src/protocol/registration/schema.ts";
import { flattenSchema } from "../../src/lib/json/schema_flattening.ts";
import { createExampleArguments, listParameters } from "../../src/protocol/http/example_arguments.ts";

const PREFIX = "Invalid plugin tool input. ";

async function installTool(inputSchema) {
  const plugin = await testPlugin((host) =>
    host.registerTool({ name: "echo", description: "Echoes.", inputSchema, handler: (input) => input })
  );
  return {
    schema: plugin.registration.tools[0].inputSchema,
    /** Returns the handler's input, or the detail of the error. */
    async callTool(args) {
      const { content, isError } = await plugin.as("alice").tool("echo", args);
      assert.equal(content.startsWith(PREFIX), isError, content);
      return isError ? content.slice(PREFIX.length) : JSON.parse(content);
    },
  };
}

const createObjectSchema = (properties, rest) => ({ type: "object", properties, ...rest });
const Operation = z.discriminatedUnion("op", [
  z.object({ op: z.literal("add"), amount: z.number() }),
  z.object({ op: z.literal("clear"), reason: z.string() }),
]);
const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree).optional();
  },
});
/** The shape that pydantic emits for a recursive model. */
const LINKED_LIST = {
  $defs: {
    Node: createObjectSchema({
      value: { type: "integer" },
      next: { anyOf: [{ $ref: "#/$defs/Node" }, { type: "null" }] },
    }, { required: ["value", "next"] }),
  },
  $ref: "#/$defs/Node",
};

const CASES = {
  "a zod union": [Operation, { op: "add", amount: 1 }, { op: "add" }, /^amount: .*expected number/],
  "an undiscriminated zod union": [
    z.union(Operation.options),
    { op: "add", amount: 1 },
    { op: "add" },
    /^amount: /,
  ],
  "a zod intersection": [Tree.and(z.object({ id: z.int() })), { name: "a", id: 1 }, { name: "a" }, /^id: /],
  "a recursive zod schema": [
    Tree,
    { name: "a", children: [{ name: "b" }] },
    { name: "a", children: [{}] },
    /^children\.0\.name: /,
  ],
  "a zod regex that is invalid with the u flag": [
    z.object({ id: z.string().regex(new RegExp("^\\d{3}\\-\\d{2}$")) }),
    { id: "123-45" },
    { id: "1" },
    /^id: /,
  ],
  "a zod regex with a flag": [z.object({ id: z.string().regex(/^a$/i) }), { id: "A" }, { id: "b" }, /^id: /],
  "an empty zod tuple": [z.object({ list: z.tuple([]) }), { list: [] }, { list: [1] }, /^list: /],
  "a recursive $ref": [LINKED_LIST, { value: 1, next: { value: 2, next: null } }, {
    value: 1,
    next: { value: "2", next: null },
  }, /^next\.value: must be integer/],
  "a reference to a root that may be null": [
    { anyOf: [createObjectSchema({ next: { $ref: "#" } }), { type: "null" }] },
    { next: { next: null } },
    { next: 1 },
    /^next: must be object/,
  ],
  "a property named $ref": [
    createObjectSchema({ $ref: { enum: ["a"] } }),
    { $ref: "a" },
    { $ref: null },
    /^\$ref: must be one of \["a"\]$/,
  ],
  "a Python pattern": [
    createObjectSchema({ id: { pattern: "(?i)\\A(?P<x>\\p{L})\\-(?P=x)\\Z" } }),
    { id: "é-É" },
    { id: "a-b" },
    /^id: must match pattern/,
  ],
  "a pattern that is invalid with the u flag": [
    createObjectSchema({ id: { pattern: "^[\\w-.]+$" } }),
    { id: "a-." },
    { id: "/" },
    /^id: /,
  ],
  "unevaluatedProperties": [
    createObjectSchema({ a: {} }, {
      allOf: [{ patternProperties: { "^x": {} } }],
      unevaluatedProperties: false,
    }),
    { a: 1, x1: 1 },
    { toString: 1 },
    /^toString: is not an allowed property$/,
  ],
  "unevaluatedItems": [
    createObjectSchema({
      list: { allOf: [{ prefixItems: [{}, {}] }], unevaluatedItems: { type: "string" } },
    }),
    { list: [1, 2, "a"] },
    { list: [1, 2, 3] },
    /^list\.2: must be string$/,
  ],
};

for (const [title, [inputSchema, valid, invalid, expectedDetail]] of Object.entries(CASES)) {
  Deno.test(`a tool validates its arguments with ${title}`, async () => {
    const { schema, callTool } = await installTool(inputSchema);
    assert.deepEqual(await callTool(valid), valid);
    assert.match(await callTool(invalid), expectedDetail);
    assert.equal(schema.type, "object");
    assert.deepEqual(parseToolSchema(schema, "echo"), schema);
    parseToolSchema(flattenSchema(schema), "echo");
  });
}

Deno.test("a library's coercions apply", async () => {
  const { callTool } = await installTool(z.object({ cups: z.coerce.number(), at: z.coerce.date() }));
  assert.deepEqual(await callTool({ cups: "4", at: "2020-01-02" }), {
    cups: 4,
    at: "2020-01-02T00:00:00.000Z",
  });
});

Deno.test("a schema that no call could satisfy, or that cannot be enforced, is refused", async () => {
  const schemas = [
    [z.object({ at: z.date() }), /type date/],
    [z.union([z.string(), z.number()]), /"type": "object"/],
    [z.union([Tree, z.object({ config: z.string() })]), /reserved/],
    [
      createObjectSchema({ a: { $ref: "#/$defs/a" } }, { $defs: { a: { anyOf: [{ $ref: "#/$defs/a" }] } } }),
      /cycle/,
    ],
    [createObjectSchema({ a: { $id: "https://example.com/", $ref: "#" } }), /\$id/],
    [createObjectSchema({ a: { pattern: "\\h" } }), /regular expression/],
    [createObjectSchema({ a: { contains: {}, unevaluatedItems: false } }), /cannot be enforced/],
    [
      createObjectSchema({}, { if: { properties: { a: {} } }, unevaluatedProperties: false }),
      /cannot be enforced/,
    ],
  ];
  for (const [schema, expectedCause] of schemas) {
    await assert.rejects(installTool(schema), { cause: expectedCause });
  }
});

Deno.test("the detail of an invalid input is bounded", async () => {
  const { callTool } = await installTool(z.record(z.string(), z.number("x".repeat(5000))));
  const args = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [index + "k".repeat(500), ""]));
  assert.equal((await callTool(args)).length, 1000);
});

Deno.test("flattenSchema turns a union into one object with the properties of every alternative", async () => {
  const flattened = flattenSchema((await installTool(Operation)).schema);
  assert.deepEqual([Object.keys(flattened.properties), flattened.required], [["op", "amount", "reason"], [
    "op",
  ]]);
  assert.ok(!("oneOf" in flattened || "anyOf" in flattened));
  assert.match(flattened.description, /"required":\["op","amount"\]/);
});

Deno.test("parameters and example arguments follow unions and references", async () => {
  const { schema } = await installTool(Operation);
  assert.deepEqual(createExampleArguments(schema), { op: "add", amount: 0 });
  assert.deepEqual(listParameters(LINKED_LIST).map(({ name }) => name), ["value", "next"]);
  assert.deepEqual(createExampleArguments(LINKED_LIST), { value: 0, next: { value: 0, next: null } });
});

Deno.test("references that describe an exponentially large value give a bounded example", () => {
  const $defs = Object.fromEntries(Array.from({ length: 60 }, (_, index) => {
    const $ref = `#/$defs/${(index + 1) % 60}`;
    return [index, createObjectSchema({ a: { $ref }, b: { $ref } }, { required: ["a", "b"] })];
  }));
  assert.ok(
    JSON.stringify(createExampleArguments(parseToolSchema({ $defs, $ref: "#/$defs/0" }, "echo"))).length <
      20_000,
  );
});
