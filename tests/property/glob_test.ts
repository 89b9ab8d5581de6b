import assert from "node:assert/strict";
import * as fc from "fast-check";
import { compileGlob } from "../../src/gateway/files/glob.ts";
import { assertProperty } from "../support/property.ts";

/** Pieces of a segment, each with the regular expression that it means. */
const TOKENS = {
  "a": "a",
  "😀": "😀",
  ".": "\\.",
  "?": "[^/]",
  "a*": "a[^/]*",
  "*b": "[^/]*b",
  "[a-b]": "[a-b]",
  "[!a]": "[^a/]",
  "{a,b.}": "(a|b\\.)",
  "{,a{a,b}}": "(|a(a|b))",
};
const segment = fc.array(fc.constantFrom(...Object.keys(TOKENS)), { minLength: 1, maxLength: 2 })
  .map((tokens) => [tokens.join(""), tokens.map((piece) => TOKENS[piece]).join("")]);
const directories = fc.array(
  fc.oneof(segment.map((pair) => pair.map((text) => `${text}/`)), fc.constant(["**/", "(.*/)?"])),
  { maxLength: 2 },
);
const name = fc.string({ unit: fc.constantFrom("a", "a", "b", ".", "😀"), minLength: 1, maxLength: 3 });
const paths = fc.array(fc.array(name, { minLength: 1, maxLength: 3 }), { minLength: 50, maxLength: 50 });

Deno.test("a glob matches what its regular expression does", () =>
  assertProperty(
    fc.property(directories, fc.oneof(segment, fc.constant(["**", ".*"])), paths, (start, end, paths) => {
      const [glob, source] = [0, 1].map((side) => [...start, end].map((pair) => pair[side]).join(""));
      const [matches, expected] = [compileGlob(glob), new RegExp(`^${source}$`, "u")];
      for (const path of paths.map((names) => names.join("/"))) {
        assert.equal(matches(path), expected.test(path), path);
      }
    }),
  ));

Deno.test("any text is a glob unless it leaves a brace open", () =>
  assertProperty(fc.property(fc.string({ unit: fc.constantFrom(..."*?[]!^-{},/a\n") }), (pattern) => {
    const matches = compileGlob(pattern);
    assert.ok(matches ? typeof matches(pattern) === "boolean" : pattern.includes("{"));
  })));

Deno.test("matching terminates for globs that cause catastrophic backtracking", () => {
  assert.equal(compileGlob(`${"*a".repeat(99)}b`)("a".repeat(499)), false);
  assert.equal(compileGlob(`${"**/".repeat(66)}b`)(`${"a/".repeat(249)}a`), false);
  assert.equal(compileGlob(`${"{a,a}".repeat(39)}b`)("a".repeat(40)), false);
});
