import assert from "node:assert/strict";
import { readLines } from "../../src/launcher/processes/output.ts";
import { createRedactor } from "../../src/lib/text/redaction.ts";

Deno.test("a secret that spans the limit of a line is redacted whole", async () => {
  const secret = "s3cret-".repeat(5);
  const lines = [];
  const chunks = ReadableStream.from([`${"x".repeat(4096 - 30)}${secret}${"x".repeat(100)}\n`]);
  await readLines(chunks, (line) => lines.push(line), createRedactor({ TOKEN: secret }));
  assert.match(lines[0], /^x+\$\{TOKEN\}x+ \[line truncated\]$/);
});
