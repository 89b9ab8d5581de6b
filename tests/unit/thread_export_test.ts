import assert from "node:assert/strict";
import { EXPORT_FORMATS } from "../../src/gateway/http/thread_export.ts";

async function exportAnswer(content) {
  const texts = EXPORT_FORMATS.md.serializeThread({ values: { title: "T" } }, [{ type: "ai", content }]);
  return (await Array.fromAsync(texts)).at(-1).slice("\n## Assistant\n\n".length, -1);
}

Deno.test("a Markdown export closes a code block that a message leaves open", async () => {
  const closingFences = { "```js\nlet a": "```", "````\n```\na": "````", "1. A\n   ~~~\n   ```": "   ~~~" };
  for (const [content, fence] of Object.entries(closingFences)) {
    assert.equal(await exportAnswer(content), `${content}\n${fence}`);
  }
});

Deno.test("a Markdown export keeps a message without an open code block unchanged", async () => {
  for (const content of ["```js\r\na\r\n````\r\nb", "```inline``` code", "    ```"]) {
    assert.equal(await exportAnswer(content), content);
  }
});
