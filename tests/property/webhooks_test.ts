import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createTokenBuckets } from "../../src/lib/async/token_buckets.ts";
import { decodeWebhookResponse } from "../../src/protocol/webhook_messages.ts";
import { assertProperty } from "../support/property.ts";

const headerArbitrary = fc.tuple(
  fc.constantFrom(
    "content-type",
    "Content-Type",
    "set-cookie",
    "location",
    "content-security-policy",
    "allow",
  ),
  fc.oneof(
    fc.string(),
    fc.constantFrom("text/html", "text/plain, text/html", "text/javascript", "a\r\nset-cookie: b"),
  ),
);
const responseArbitrary = fc.record({
  status: fc.integer({ min: 90, max: 610 }),
  headers: fc.array(fc.oneof({ arbitrary: headerArbitrary, weight: 20 }, fc.jsonValue({ maxDepth: 1 }))),
  body: fc.base64String(),
});

Deno.test("any result of a sandbox is refused, or becomes an inert response", async () => {
  assert.ok(decodeWebhookResponse('{"status":200,"headers":[],"body":""}'));
  await assertProperty(fc.property(fc.oneof(responseArbitrary, fc.jsonValue()), (result) => {
    const response = decodeWebhookResponse(JSON.stringify(result));
    if (!response) return;
    const { status, headers } = response;
    assert.ok(status >= 200 && !headers.has("set-cookie") && !headers.has("location"));
    assert.doesNotMatch(headers.get("content-type"), /html|script/);
    assert.equal(headers.get("content-security-policy"), "sandbox; default-src 'none'");
  }));
});

Deno.test("a token bucket admits its burst, and then no more than its rate", async () => {
  await assertProperty(fc.property(fc.array(fc.nat(700), { minLength: 50 }), (delays) => {
    let now = 0;
    const takeToken = createTokenBuckets({ now: () => now }, 10);
    const admitted = delays.map((delayMs) => (now += delayMs, takeToken("key", 1) === 0));
    assert.ok(admitted.slice(0, 10).every(Boolean));
    assert.ok(admitted.filter(Boolean).length <= 10 + Math.ceil(now / 1000));
  }));
});
