import assert from "node:assert/strict";
import { isMalformed } from "../../src/gateway/models/tool_calls.ts";
import { createTestClient } from "../support/model_client.ts";
import { createEventStreamResponse } from "../support/model.ts";
import { APIS } from "../support/providers/mod.ts";

async function readStream(provider, events) {
  await using server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => createEventStreamResponse(events),
  );
  return await createTestClient({ provider, base_url: `http://127.0.0.1:${server.addr.port}` }, {
    maxRetries: 0,
  })();
}

const createEvents = (
  provider,
  calls = [],
) => [...APIS[provider].createEvents({ deltas: ["Hi"], calls }, {})];

for (const provider of ["openai", "google"]) {
  Deno.test(`${provider}: a stream without its last event is a failure`, async () => {
    await assert.rejects(readStream(provider, createEvents(provider).slice(0, -1)), {
      kind: "invalid_stream",
    });
  });
}

Deno.test("openai: a failed response is classified by its error", async () => {
  const error = { code: "context_length_exceeded", message: "Your input is too big." };
  const failed = { type: "response.failed", sequence_number: 9, response: { error } };
  for (const events of [[failed], createEvents("openai").with(-1, failed)]) {
    await assert.rejects(readStream("openai", events), {
      kind: "context_overflow",
      providerMessage: error.message,
    });
  }
});

Deno.test("google: an error inside a stream keeps its reason", async () => {
  const error = { code: 503, message: "The model is overloaded.", status: "UNAVAILABLE" };
  await assert.rejects(readStream("google", createEvents("google").with(-1, [{ error }])), {
    kind: "server_error",
    providerMessage: error.message,
  });
});

Deno.test("google: a malformed call is reported with its finish reason", async () => {
  const events = [{ candidates: [{ finishReason: "MALFORMED_FUNCTION_CALL" }] }];
  await assert.rejects(readStream("google", events), { providerMessage: /MALFORMED_FUNCTION_CALL/ });
});

Deno.test("openai: a call that the output limit cut off is not runnable", async () => {
  const events = createEvents("openai", [{ id: "c", name: "ls", args: { path: "/" } }]).slice(0, -2);
  events.at(-1).delta = '{"pa';
  const incomplete = {
    type: "response.incomplete",
    response: { incomplete_details: { reason: "max_output_tokens" } },
  };
  const { calls, truncation } = await readStream("openai", [...events, incomplete]);
  assert.match(truncation.detail, /output limit/);
  assert.deepEqual(calls.filter((call) => !isMalformed(call)), []);
});
