import assert from "node:assert/strict";
import { logUnhandledRejections } from "../../src/gateway/report_error.ts";

Deno.test("an unhandled rejection is logged with its stack, and the process continues", async () => {
  const logged = Promise.withResolvers();
  using _listener = logUnhandledRejections({ error: (...entry) => logged.resolve(entry) });
  const error = new Error("The socket is closed.");
  Promise.reject(error);
  await new Promise((resolve) => setTimeout(resolve));
  assert.deepEqual(await logged.promise, ["unhandled rejection", {
    error: error.message,
    stack: error.stack,
  }]);
});
