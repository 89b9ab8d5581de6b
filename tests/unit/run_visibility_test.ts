import assert from "node:assert/strict";
import { isWithheld } from "../../src/gateway/runs/visibility.ts";

const STAGES = ["userMessage", "toolResult", "modelInput", "providerText", "transcript"];
const CASES = [
  [[], []],
  [["beforeAgent"], ["userMessage"]],
  [["beforeModel"], ["userMessage", "toolResult"]],
  [["wrapModelCall"], ["providerText"]],
  [["wrapToolCall"], []],
  [["afterModel"], ["toolResult", "modelInput", "providerText"]],
  [["afterAgent"], ["providerText", "transcript"]],
  [["beforeAgent", "afterAgent"], ["userMessage", "providerText", "transcript"]],
];

for (const [hooks, expected] of CASES) {
  Deno.test(`the hooks [${hooks}] withhold [${expected}]`, () => {
    assert.deepEqual(STAGES.filter((stage) => isWithheld(stage, (hook) => hooks.includes(hook))), expected);
  });
}
