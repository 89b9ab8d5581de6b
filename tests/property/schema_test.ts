import assert from "node:assert/strict";
import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import { findInvalidKeyword } from "../../src/protocol/registration/schema_keywords.ts";
import { compileSchema } from "../../src/sandbox/host/schemas/compile_schema.ts";
import { assertProperty } from "../support/property.ts";

const ajv = new Ajv2020({ strict: false, validateFormats: false });
const validateWithMetaSchema = ajv.getSchema("https://json-schema.org/draft/2020-12/schema");
// `parseToolSchema` checks references separately.
const KEYWORDS = Object.values(ajv.schemas).flatMap(({ schema }) => Object.keys(schema.properties))
  .filter((keyword) => !/ref$/i.test(keyword));
const VALUES = [
  ...[null, true, 0, 1, -1, 1.5, "", "string", "a#b", "1a"],
  ...[[], ["a"], ["a", "a"], ["null", "string"], [1], [true], [{}], [{ type: 1 }]],
  ...[{}, { a: true }, { a: 1 }, { a: ["b"] }, { a: {} }, { a: { type: 1 } }, { type: 1 }],
];

const assertSameResult = (schema) =>
  assert.equal(
    findInvalidKeyword(schema) === undefined,
    validateWithMetaSchema(schema),
    JSON.stringify(schema),
  );

Deno.test("the keyword table agrees with the official meta-schema for every keyword and kind of value", () => {
  assert.ok(KEYWORDS.length > 50);
  for (const keyword of KEYWORDS) for (const value of VALUES) assertSameResult({ [keyword]: value });
});

Deno.test("the keyword table agrees with the official meta-schema on nested schemas", async () => {
  const { schema } = fc.letrec((tie) => ({
    schema: fc.dictionary(fc.constantFrom("unknown", ...KEYWORDS), tie("value"), {
      maxKeys: 2,
      noNullPrototype: true,
    }),
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(...VALUES),
      tie("schema"),
      fc.tuple(tie("schema")),
      tie("schema").map((a) => ({ a })),
    ),
  }));
  await assertProperty(fc.property(schema, assertSameResult));
});

Deno.test("multipleOf agrees with exact decimal arithmetic", async () => {
  const divisors = fc.integer({ min: 1, max: 1000 });
  const factors = fc.integer({ min: -1e9, max: 1e9 });
  await assertProperty(
    fc.property(divisors, factors, fc.nat(2), fc.nat(8), (divisor, factor, offset, scale) => {
      const toDecimal = (digits) => Number(`${digits}e-${scale}`);
      const validate = compileSchema({ multipleOf: toDecimal(divisor) }, "test");
      const { issues } = validate(toDecimal(divisor * factor + offset));
      assert.equal(issues === undefined, offset % divisor === 0);
    }),
  );
});
