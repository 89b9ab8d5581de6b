import assert from "node:assert/strict";
import { ContentResult } from "bulkhead";
import { testPlugin } from "bulkhead/testing";
import { z } from "zod";
import { GuardedResults } from "../../src/gateway/tools/guarded_results.ts";
import { toToolResult } from "../../src/protocol/tool_content.ts";

const createImage = (byteCount) => ({
  type: "image",
  mimeType: "image/png",
  data: new Uint8Array(byteCount).toBase64(),
});

async function callTool(tool) {
  await using plugin = await testPlugin((host) =>
    host.registerTool({ name: "run", description: "Runs.", ...tool })
  );
  return await plugin.as("alice").tool("run");
}

Deno.test("binary parts past 4 MiB in all are replaced by a note", () => {
  const { parts } = toToolResult({
    content: [createImage(3 << 20), createImage(2 << 20), createImage(1 << 20)],
  });
  assert.deepEqual(parts.map(({ type }) => type), ["image", "text", "image"]);
  assert.match(parts[1].text, /2097152 bytes is omitted/);
});

Deno.test("a truncated result keeps its binary parts", () => {
  const { content, parts } = toToolResult({
    content: [createImage(3), { type: "text", text: "x".repeat(70_000) }],
  });
  assert.deepEqual(parts, [{ type: "text", text: content }, createImage(3)]);
});

Deno.test("a result that a hook returns unchanged keeps its parts and its whole text", () => {
  const results = new GuardedResults();
  const original = toToolResult({ content: [createImage(3), { type: "text", text: "x".repeat(70_000) }] });
  const seenByHook = JSON.parse(JSON.stringify(results.addToolResult(original)));
  assert.equal(seenByHook.wholeText, undefined);
  assert.deepEqual(results.restoreWholeText(results.parseHookResult(seenByHook)), original);
});

Deno.test("a hook that redacts content also removes the other copies of the text", () => {
  const results = new GuardedResults();
  const seenByHook = results.addToolResult(toToolResult({
    content: [createImage(3), { type: "text", text: "secret ".repeat(10_000) }],
    structuredContent: { value: "secret" },
  }));
  const redacted = results.restoreWholeText(results.parseHookResult({ ...seenByHook, content: "redacted" }));
  assert.deepEqual(redacted, { content: "redacted", isError: false });
});

Deno.test("with outputSchema, a handler's value is its structuredContent and its text", async () => {
  const result = await callTool({
    outputSchema: z.object({ count: z.number() }),
    handler: () => ({ count: 2, extra: 1 }),
  });
  assert.deepEqual(result, { content: '{"count":2}', isError: false, structuredContent: { count: 2 } });
});

Deno.test("a result that does not match outputSchema is an error", async () => {
  const outputSchema = { type: "object", required: ["count"] };
  for (const result of [{ total: 2 }, undefined, new ContentResult([{ type: "text", text: "2" }])]) {
    assert.equal((await callTool({ outputSchema, handler: () => result })).isError, true);
  }
});

Deno.test("an outputSchema that does not describe an object is refused", () =>
  assert.rejects(
    callTool({ outputSchema: { type: "string" }, handler() {} }),
    /Invalid plugin object schema/,
  ));

Deno.test("a plain object with a content key stays JSON", async () => {
  const value = { content: [{ type: "text", text: "a" }] };
  assert.equal((await callTool({ handler: () => value })).content, JSON.stringify(value));
});
