import assert from "node:assert/strict";
import * as fc from "fast-check";
import * as parsers from "../../src/gateway/middleware/hook_schemas.ts";
import { MiddlewareError } from "../../src/gateway/middleware/types.ts";
import { assertProperty } from "../support/property.ts";

const commonFields = { id: fc.constantFrom("a", "b", "c"), content: fc.string() };
const call = fc.record({
  id: fc.string(),
  name: fc.string(),
  args: fc.dictionary(fc.string(), fc.jsonValue()),
});
const message = fc.oneof(
  fc.record({ ...commonFields, type: fc.constant("human"), hidden: fc.constant(true) }),
  fc.record({ ...commonFields, type: fc.constant("ai"), tool_calls: fc.tuple(call) }),
  fc.record({
    ...commonFields,
    type: fc.constant("tool"),
    tool_call_id: fc.string(),
    name: fc.string(),
    is_error: fc.boolean(),
  }),
);
const roundTripJson = (value) => JSON.parse(JSON.stringify(value));

Deno.test("valid messages pass with their own fields only, and with unique ids", () =>
  assertProperty(fc.property(fc.array(message).map(roundTripJson), (sent) => {
    const { messages } = parsers.parseStateUpdate({
      messages: sent.map((each) => ({ ...each, role: "system" })),
    });
    const omitIds = (list) => list.map((each) => ({ ...each, id: null }));
    assert.deepEqual(omitIds(messages), omitIds(sent));
    assert.equal(new Set(messages.map(({ id }) => id)).size, sent.length);
    assert.equal(messages[0]?.id, sent[0]?.id);
  })));

Deno.test("a parser throws a MiddlewareError, or returns a value that it accepts unchanged", () => {
  const keys = fc.constantFrom(
    "id",
    "type",
    "content",
    "hidden",
    "tool_calls",
    "name",
    "args",
    "is_error",
    "isError",
  );
  const mutatedMessage = fc.tuple(message, keys, fc.jsonValue()).map(([valid, key, value]) => ({
    ...valid,
    [key]: value,
  }));
  const wrappedMessage = mutatedMessage.chain((one) =>
    fc.constantFrom(one, { messages: [one] }, { instructions: "", tools: [], messages: [one] })
  );
  return assertProperty(fc.property(fc.oneof(fc.jsonValue(), wrappedMessage).map(roundTripJson), (value) => {
    for (const parseValue of Object.values(parsers)) {
      let parsed;
      try {
        parsed = roundTripJson(parseValue(value));
      } catch (error) {
        assert.ok(error instanceof MiddlewareError);
        continue;
      }
      assert.deepEqual(roundTripJson(parseValue(parsed)), parsed);
    }
  }));
});

Deno.test("an array is read only up to its first invalid element", () => {
  const messages = [{ type: "human", content: "" }, 1];
  Object.defineProperty(messages, 2, { get: () => assert.fail("Index 2 was read.") });
  assert.throws(() => parsers.parseStateUpdate({ messages }), { message: "messages[1] must be an object" });
});

Deno.test("an error names the invalid field, and quotes no key or value of the input", () => {
  const call = { id: "SECRET", name: "SECRET", args: {} };
  const createUpdate = (message) => ({ messages: [{ type: "ai", content: "SECRET", ...message }] });
  const cases = [
    ["SECRET", "the result must be an object"],
    [{ SECRET: [] }, "the result must be nothing, { messages } or { stop }"],
    [{ messages: "SECRET" }, "messages must be an array"],
    [createUpdate({ type: "SECRET" }), "messages[0].type must be human, ai or tool"],
    [createUpdate({ hidden: "SECRET" }), "messages[0].hidden must be a boolean"],
    [createUpdate({ tool_calls: [call, call] }), "messages[0].tool_calls must have unique ids"],
    [
      createUpdate({ tool_calls: [{ ...call, args: "SECRET" }] }),
      "messages[0].tool_calls[0].args must be an object",
    ],
  ];
  for (const [value, message] of cases) assert.throws(() => parsers.parseStateUpdate(value), { message });
});
