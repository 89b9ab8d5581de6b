import assert from "node:assert/strict";
import * as fc from "fast-check";
import { findInexactNumber } from "../../src/lib/json/inexact_number.ts";
import { assertProperty } from "../support/property.ts";

Deno.test("serialized JSON has no inexact number", async () => {
  await assertProperty(fc.property(fc.json(), (text) => findInexactNumber(text) === undefined));
});

Deno.test("an integer is reported exactly if serializing it changes its digits", async () => {
  await assertProperty(fc.property(fc.bigInt(-(10n ** 18n), 10n ** 18n), (integer) => {
    const expected = String(Number(integer)) === `${integer}` ? undefined : `${integer}`;
    assert.equal(findInexactNumber(`{"\\"${integer}": [1.50e2, -0.0, ${integer}]}`), expected);
  }));
});

Deno.test("overflow, underflow and excess decimals are reported", () => {
  for (const literal of ["1e999", "1E-999", "0.12345678901234567891"]) {
    assert.equal(findInexactNumber(`[${literal}]`), literal);
  }
});
