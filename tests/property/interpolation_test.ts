import assert from "node:assert/strict";
import * as fc from "fast-check";
import { interpolateVariables, InterpolationError } from "../../src/launcher/config/interpolation.ts";
import { assertProperty } from "../support/property.ts";

const template = fc.string({ unit: fc.constantFrom(..."$${}:-?+A b\n", "${A", "${B", ":-") });

Deno.test("doubling its dollar signs keeps any text literal in a template", () =>
  assertProperty(fc.property(template, template, (text, value) => {
    const escaped = text.split("$").join("$$");
    assert.equal(interpolateVariables(`${escaped}\${A-}`, () => value).value, text + value);
  })));

Deno.test("a variable's value is either reported with the result or absent from the error", () =>
  assertProperty(fc.property(template, (text) => {
    let result;
    try {
      result = interpolateVariables(text, (name) => name === "A" ? "hunter2" : undefined);
    } catch (error) {
      assert.ok(error instanceof InterpolationError);
      return assert.doesNotMatch(error.message, /hunter2/);
    }
    assert.equal(result.value.includes("hunter2"), "A" in result.variables);
  })));
