import assert from "node:assert/strict";
import * as fc from "fast-check";
import { foldCase } from "../../src/lib/text/case.ts";
import { createSearchPredicate } from "../../src/protocol/store/records.ts";
import { assertProperty } from "../support/property.ts";

/** Characters that JSON escapes or is made of, the letters of its escapes, and some with irregular case mappings. */
const unit = fc.constantFrom(...'"\\:,\n\0\x1fnNu01Σςİ😀');
const texts = fc.oneof(fc.string({ unit, maxLength: 6 }), fc.string({ unit: fc.constantFrom("a", "B") }));
const values = fc.letrec((tie) => ({
  value: fc.oneof(
    texts,
    fc.constantFrom(10, null),
    fc.array(tie("value")),
    fc.dictionary(texts, tie("value")),
  ),
})).value;

const listStrings = (value) =>
  typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(listStrings);

Deno.test("a search matches the strings of a value, and not its keys, numbers or escapes", () =>
  assertProperty(fc.property(values, texts, fc.integer({ min: 1, max: 6 }), (value, text, length) => {
    const search = [...text].slice(0, length).join("") || "n";
    const expected = listStrings(value).some((each) => foldCase(each).includes(foldCase(search)));
    assert.equal(createSearchPredicate(search)(JSON.stringify(value)), expected);
    assert.ok(createSearchPredicate(search)(JSON.stringify([value, text.slice(0, 2) + search + text])));
  })));

Deno.test("a search distinguishes a long text from one that differs only in its middle", () => {
  const half = "a".repeat(2000);
  const matchesSearch = createSearchPredicate(`${half}b${half}`);
  assert.ok(!matchesSearch(JSON.stringify(half.repeat(500))));
  assert.ok(matchesSearch(JSON.stringify(`${half}${half}B${half}`)));
});
