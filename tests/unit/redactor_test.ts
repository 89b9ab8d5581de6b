import assert from "node:assert/strict";
import { install } from "../../plugins/examples/redactor/mod.ts";

const KEY = "sk-0123456789abcdef";

Deno.test("the redactor masks a key that follows a backslash or an escape, at any depth of JSON", async () => {
  let middleware;
  install({ registerMiddleware: (registered) => middleware = registered });
  for (const prefix of ["C:\\", "\n", "\0", '"']) {
    for (let text = prefix + KEY, depth = 0; depth < 3; text = JSON.stringify(text), depth++) {
      const { content } = await middleware.wrapToolCall({}, () => ({ content: text }));
      assert.equal(content, text.replace(KEY, "[redacted]"));
    }
  }
});
