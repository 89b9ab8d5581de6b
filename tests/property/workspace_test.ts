import assert from "node:assert/strict";
import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import { createExampleArguments } from "../../src/protocol/http/example_arguments.ts";
import { parseBlock, splitBlocks } from "../../src/web/markdown/parser.ts";
import { getChatPath, getSurfacePath, parseRoute } from "../../src/web/workspace/state/router.ts";
import { parseSafeUrl } from "../../src/web/markdown/safe_url.ts";
import { assertProperty } from "../support/property.ts";

const PIECES = "word|\n|\n\n|\r\n|- |1. |> |# |```|    |  |**|`|---|<div>|<!--|-->|===".split("|");

const collectText = (nodes) =>
  nodes.map(({ token, children }) => children.length > 0 ? collectText(children) : token.content).join("");

Deno.test("no word of a Markdown text is lost", async () => {
  const piece = fc.constantFrom(...PIECES, "\n\n", "$$", "\\[", "\\]", "~", "<br>", ">".repeat(30));
  await assertProperty(fc.property(fc.array(piece, { maxLength: 60, size: "max" }), (pieces) => {
    // The first line of a fence is its caption.
    const text = pieces.join("").replaceAll("```", "```\n").replace(/~{3,}/g, "~");
    const { sources, references } = splitBlocks(text);
    const shown = sources.map((source) => {
      const nodes = parseBlock(source, references);
      return nodes ? collectText(nodes) : source;
    });
    assert.equal(shown.join("").split("word").length, text.split("word").length);
  }));
});

Deno.test("a link definition applies to the blocks before it", () => {
  const { sources, references } = splitBlocks("See [it][a].\n\n[a]: https://example.com/");
  const [{ children: [{ children }] }] = parseBlock(sources[0], references);
  assert.deepEqual([sources.length, children[1].token.attrGet("href")], [1, "https://example.com/"]);
});

Deno.test("a link is http, https or mailto, however its scheme is disguised", async () => {
  const part = fc.constantFrom(
    "java",
    "script",
    "data",
    "http",
    "s",
    "mailto",
    ":",
    "//",
    "\t",
    "\0",
    " ",
    "a.b",
  );
  await assertProperty(fc.property(fc.array(part), (parts) => {
    assert.match(parseSafeUrl(parts.join("")) ?? "mailto:", /^(https?:\/\/|mailto:)/);
  }));
  assert.equal(parseSafeUrl(" HTTPS://Example.com"), "https://example.com/");
  assert.equal(parseSafeUrl("java\tscript:alert(1)"), null);
});

Deno.test("a path that the workspace builds leads to its screen", async () => {
  const name = fc.stringMatching(/^[a-z][a-z0-9_.-]{0,20}$/);
  await assertProperty(fc.property(fc.uuid(), name, name, (threadId, namespace, surfaceId) => {
    assert.deepEqual(parseRoute(getChatPath(threadId)), { screen: "chat", threadId });
    assert.deepEqual(parseRoute(getSurfacePath(namespace, surfaceId)), {
      screen: "surface",
      namespace,
      surfaceId,
    });
    assert.equal(parseRoute(`${getSurfacePath(namespace, surfaceId)}/more`).screen, "missing");
  }));
});

Deno.test("prefilled arguments fit a plain schema, and no schema breaks the picker", async () => {
  const { object } = fc.letrec((tie) => ({
    object: fc.dictionary(fc.constantFrom("a", "b", "c"), tie("any"))
      .map((properties) => ({ type: "object", properties, required: Object.keys(properties) })),
    any: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("string", "boolean", "array", "null", ["number", "null"]).map((type) => ({ type })),
      fc.integer().map((minimum) => ({ type: "integer", minimum })),
      fc.string().map((choice) => ({ enum: [choice] })),
      tie("object").map((first) => ({ anyOf: [first] })),
      tie("object"),
    ),
  }));
  const ajv = new Ajv2020({ strict: false });
  await assertProperty(fc.property(object, fc.jsonValue(), (schema, invalidValue) => {
    assert.ok(ajv.validate(schema, createExampleArguments(schema)));
    const invalidSchema = {
      properties: {
        a: { type: invalidValue, enum: invalidValue, anyOf: invalidValue, properties: invalidValue },
      },
      required: ["a"],
    };
    assert.deepEqual(Object.keys(createExampleArguments(invalidSchema)), ["a"]);
  }));
});
