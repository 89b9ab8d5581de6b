import assert from "node:assert/strict";
import * as fc from "fast-check";
import { ModelFailure } from "../../src/gateway/models/failures.ts";
import { isObject } from "../../src/lib/json/parse.ts";
import { createEventStreamResponse } from "../support/model.ts";
import { createTestClient } from "../support/model_client.ts";
import { APIS } from "../support/providers/mod.ts";
import { assertProperty } from "../support/property.ts";

const REPLY = { deltas: ["Hi"], calls: [{ id: "c", name: "ls", args: {} }] };
const REQUEST_BODY = {
  messages: [],
  include: ["reasoning.encrypted_content"],
  stream_options: { include_usage: true },
};

/** Returns `[container, key]` for each value nested in `container`. */
function listFields(container) {
  if (typeof container !== "object" || container === null) return [];
  return Object.entries(container).flatMap(([key, value]) => [[container, key], ...listFields(value)]);
}

const errorEvent = fc.record({
  type: fc.constant("error"),
  error: fc.dictionary(fc.constantFrom("message", "type", "code", "statusCode"), fc.jsonValue()),
});
// `String` and `Number` throw on this object.
const unconvertible = fc.constant({ toString: 0, valueOf: 0 });
const mutation = fc.tuple(fc.nat(), fc.oneof(fc.jsonValue(), unconvertible, fc.constant(undefined)));

for (const [provider, api] of Object.entries(APIS)) {
  Deno.test(`${provider}: a malformed stream yields a valid reply or a ModelFailure`, async () => {
    let chunks;
    await using server = Deno.serve(
      { hostname: "127.0.0.1", port: 0, onListen() {} },
      () => createEventStreamResponse(chunks),
    );
    const requestReply = createTestClient({ provider, base_url: `http://127.0.0.1:${server.addr.port}` }, {
      maxRetries: 0,
    });
    const inputs = [fc.option(errorEvent, { freq: 2 }), fc.array(mutation, { minLength: 1, maxLength: 3 })];
    await assertProperty(fc.asyncProperty(...inputs, async (error, mutations) => {
      const events = structuredClone(error ? [error] : [...api.createEvents(REPLY, REQUEST_BODY)]);
      for (const [index, value] of mutations) {
        const fields = listFields(events);
        const [container, key] = fields[index % fields.length];
        container[key] = structuredClone(value);
      }
      chunks = events.flatMap((event) => event === "[DONE]" ? event : JSON.stringify(event) ?? []);
      let reply;
      try {
        reply = await requestReply();
      } catch (failure) {
        if (failure instanceof ModelFailure) return;
        throw failure;
      }
      assert.equal(typeof reply.content, "string");
      for (const { id, name, args } of reply.calls) {
        assert.deepEqual([typeof id, typeof name, isObject(args)], ["string", "string", true]);
      }
    }));
  });
}
