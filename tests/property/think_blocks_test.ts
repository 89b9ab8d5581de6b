import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createThinkBlockSplitter, removeThinkBlocks } from "../../src/lib/text/think_blocks.ts";
import { assertProperty } from "../support/property.ts";

const prose = fc.stringMatching(/^[a-z \n]*$/);
const pieces = fc.array(
  fc.constantFrom("<think>", "</think>", "<", "</", "think", ">", " ", "\n", "a", "```"),
);

Deno.test("a leading think block is removed, whether or not it is closed", () =>
  assertProperty(fc.property(prose, prose, (thought, answer) => {
    assert.equal(removeThinkBlocks(`\n<think>${thought}</think>${answer}`).trimStart(), answer.trimStart());
    assert.equal(removeThinkBlocks(`<THINK>\n${thought}`), "");
  })));

Deno.test("whitespace after a think block is removed, unless it indents code", () => {
  assert.equal(removeThinkBlocks("<think>a</think>\n\n text"), "text");
  assert.equal(removeThinkBlocks("<think>a</think>\n\n    code"), "    code");
});

Deno.test("a tag after the start of the answer is text", () =>
  assertProperty(fc.property(fc.constantFrom("A", " a", '"', "`", "```\n"), pieces, (start, rest) => {
    assert.equal(removeThinkBlocks(start + rest.join("")), start + rest.join(""));
  })));

Deno.test("an unclosed tag that starts a sentence is text", () => {
  assert.equal(removeThinkBlocks("<think> is a tag."), "<think> is a tag.");
});

Deno.test("the answer does not depend on how the text is streamed, and has no block left to remove", () =>
  assertProperty(fc.property(pieces, (parts) => {
    const text = parts.join("");
    const splitter = createThinkBlockSplitter();
    const answer = [...text].map(splitter.push).join("") + splitter.flush();
    assert.deepEqual([removeThinkBlocks(text), removeThinkBlocks(answer)], [answer, answer]);
  })));
