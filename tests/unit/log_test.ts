import assert from "node:assert/strict";
import { createLog } from "../../src/lib/log/log.ts";
import { createRateLimitedLog } from "../../src/lib/log/rate_limit.ts";
import { waitUntil } from "../support/server.ts";

const CONTROL_TEXT = "a\n00:00:00 info  forged\r\x1b[2J\x9b\u202e";

function createCapturedLog(format) {
  const output = { text: "" };
  return [createLog(format, (text) => output.text += text), output];
}

Deno.test("untrusted text can neither forge a log entry nor emit control characters", () => {
  const [json, jsonOutput] = createCapturedLog("json");
  const [text, textOutput] = createCapturedLog("text");
  for (const log of [json, text]) {
    log.error(CONTROL_TEXT, { plugin: "p", error: CONTROL_TEXT, stack: CONTROL_TEXT });
    log.flush();
  }
  assert.partialDeepStrictEqual(JSON.parse(jsonOutput.text), {
    level: "error",
    message: CONTROL_TEXT,
    stack: CONTROL_TEXT,
  });
  assert.equal(textOutput.text.match(/^\S/gm).length, 1);
  assert.doesNotMatch(jsonOutput.text + textOutput.text, /[^\P{Cc}\n]|\u202e/u);
});

Deno.test("entries beyond the rate limit are dropped and counted", async () => {
  const [log, output] = createCapturedLog("json");
  const limited = createRateLimitedLog(log, "p");
  for (let count = 0; count < 1000; count++) limited.error("again");
  await waitUntil(() => output.text.includes('"dropped":950'));
  assert.equal(output.text.match(/again/g).length, 50);
});
