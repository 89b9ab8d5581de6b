import assert from "node:assert/strict";
import { isSpecType } from "@modelcontextprotocol/server";
import * as fc from "fast-check";
import { LineReader } from "../../src/gateway/plugins/runtimes/mcp/line_reader.ts";
import { getServerToolName } from "../../src/gateway/plugins/runtimes/mcp/tool_list.ts";
import { toWireSchema } from "../../src/gateway/models/tool_schemas.ts";
import { parseServerSchema } from "../../src/protocol/registration/schema.ts";
import { toToolResult } from "../../src/protocol/tool_content.ts";
import { assertProperty } from "../support/property.ts";

/** Feeds `bytes` to `reader` in reads of at most `readSize`, and returns the lines. */
function readLines(reader, bytes, readSize) {
  const lines = [];
  for (let offset = 0; offset < bytes.length;) {
    const space = reader.getFreeSpace();
    const chunk = bytes.subarray(offset, offset + Math.min(readSize, space.length));
    space.set(chunk);
    offset += chunk.length;
    reader.consumeBytes(chunk.length, (line) => lines.push(new TextDecoder().decode(line)));
  }
  return lines;
}

Deno.test("lines do not depend on how the stream is split, and one past the limit is refused", () =>
  assertProperty(fc.property(
    fc.array(fc.string({ unit: fc.constantFrom("a", "é", "\r"), maxLength: 12 })),
    fc.integer({ min: 1, max: 40 }),
    (lines, readSize) => {
      const encoder = new TextEncoder();
      const readAllLines = () =>
        readLines(new LineReader(16), encoder.encode(lines.map((line) => `${line}\n`).join("")), readSize);
      if (lines.every((line) => encoder.encode(line).length <= 16)) assert.deepEqual(readAllLines(), lines);
      else assert.throws(readAllLines, /exceeds/);
    },
  )));

Deno.test("distinct tools get distinct names that model providers accept", () =>
  assertProperty(fc.property(
    fc.uniqueArray(fc.string({ unit: fc.constantFrom("a", "_", ".", "字", "x".repeat(30)), minLength: 1 })),
    (toolNames) => {
      const names = toolNames.map((name) => getServerToolName("files", name));
      for (const name of names) assert.match(name, /^[\w-]{1,64}$/);
      assert.equal(new Set(names).size, names.length);
    },
  )));

const valueArbitrary = fc.oneof(
  fc.constantFrom("AAAA", "AA==", "A===", "=AAA", "file:///a"),
  fc.jsonValue({ maxDepth: 1 }),
);
const createFields = (...keys) => Object.fromEntries(keys.map((key) => [key, valueArbitrary]));
const partArbitrary = fc.record({
  type: fc.constantFrom("text", "image", "audio", "resource", "resource_link", "other"),
  ...createFields("text", "data", "mimeType", "uri", "name", "annotations"),
  resource: fc.record(createFields("uri", "text", "blob"), { requiredKeys: ["uri"] }),
});

Deno.test("any content becomes a result that the official SDK accepts", () =>
  assertProperty(fc.property(fc.array(fc.oneof(partArbitrary, fc.jsonValue())), (content) => {
    const { content: text, parts = [] } = toToolResult({ content });
    assert.equal(typeof text, "string");
    assert(isSpecType.CallToolResult({ content: parts }));
  })));

const { schema: schemaArbitrary } = fc.letrec((tie) => ({
  schema: fc.record({
    $ref: fc.constantFrom("#", "#/definitions/a", "#/anyOf/0", "https://schemas.example/a", 7),
    properties: fc.oneof(fc.record({ config: tie("child") }), fc.jsonValue({ maxDepth: 1 })),
    definitions: fc.record({ a: tie("child") }),
    anyOf: fc.oneof(fc.array(tie("child"), { maxLength: 2 }), fc.jsonValue({ maxDepth: 1 })),
    required: fc.constantFrom(["config"], [1], true),
  }, { requiredKeys: [] }),
  child: fc.oneof({ maxDepth: 2 }, fc.jsonValue({ maxDepth: 1 }), tie("schema")),
}));

Deno.test("a schema that is accepted from a server can be sent to a model", () =>
  assertProperty(fc.property(schemaArbitrary, (schema) => {
    let parsed;
    try {
      parsed = parseServerSchema(JSON.parse(JSON.stringify(schema)));
    } catch (error) {
      return void assert.match(error.message, /inputSchema/);
    }
    assert.equal(toWireSchema(parsed).type, "object");
  })));
