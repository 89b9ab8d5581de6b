import assert from "node:assert/strict";
import { createRegistrationParser } from "../../src/gateway/plugins/runtimes/deno/registration_parser.ts";

const encodeJson = (value) => new TextEncoder().encode(JSON.stringify(value));

Deno.test("one sandbox's registrations may hold 250,000 values in all, whatever their strings hold", () => {
  const parse = createRegistrationParser();
  const code = '\\",[{'.repeat(100_000) + "\\";
  assert.deepEqual(parse(encodeJson({ code })), { code });
  assert.equal(parse(encodeJson(Array(249_999).fill(""))).length, 249_999);
  assert.throws(() => parse(encodeJson([1])), /at most 250000 JSON values/);
});
