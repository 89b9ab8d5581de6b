import assert from "node:assert/strict";
import { createTestClient } from "../support/model_client.ts";
import { API_KEY } from "../support/model.ts";
import { isOpensslMissing, startTlsServer } from "../support/tls_server.ts";

/** Returns the failure that an error response causes. */
async function getFailure(status, body, settings = {}) {
  const stopController = new AbortController();
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, signal: stopController.signal, onListen() {} },
    () => new Response(typeof body === "string" ? body : JSON.stringify(body), { status }),
  );
  const config = { provider: "openai-compatible", base_url: `http://127.0.0.1:${server.addr.port}` };
  const failure = await createTestClient(config, { maxRetries: 0, ...settings })().then(
    assert.fail,
    (error) => error,
  );
  stopController.abort();
  return failure;
}

const createBody = (message, fields) => ({ error: { message, ...fields } });

const CASES = {
  "a region block": [403, createBody("Country not supported"), "forbidden", "Country not supported"],
  "moderation": [
    403,
    createBody("Flagged", { metadata: { reasons: ["hate"] } }),
    "forbidden",
    'Flagged: ["hate"]',
  ],
  "an invalid key under 403": [403, createBody("Invalid API key"), "authentication", "Invalid API key"],
  "Gemini's array": [
    400,
    [createBody("User location is not supported")],
    "request_refused",
    "User location is not supported",
  ],
  "OpenRouter's upstream error": [
    400,
    createBody("Provider returned error", { metadata: { raw: "prompt is too long" } }),
    "context_overflow",
    "Provider returned error: prompt is too long",
  ],
  "a parameter named context_size": [
    400,
    createBody("Bad context_size"),
    "request_refused",
    "Bad context_size",
  ],
  "llama.cpp's overflow": [
    400,
    createBody("No", { type: "exceed_context_size_error" }),
    "context_overflow",
    "No",
  ],
  "a plain text body": [400, "Bad role\n", "request_refused", "Bad role"],
  "FastAPI's detail": [422, { detail: "Bad role" }, "request_refused", "Bad role"],
  "a proxy's page": [502, "<html>…</html>", "server_error", "Bad Gateway"],
};

for (const [description, [status, body, kind, providerMessage]] of Object.entries(CASES)) {
  Deno.test(`an error keeps the provider's reason: ${description}`, async () => {
    const failure = await getFailure(status, body);
    assert.deepEqual([failure.kind, failure.providerMessage], [kind, providerMessage]);
  });
}

const OVERFLOWS = [
  [429, "Request too large: Limit 30000, Requested 45000. The input or output tokens must be reduced."],
  [400, "Your request exceeded model token limit: 262144"],
  [400, "Please reduce the length of the messages or completion."],
  [400, "Range of input length should be [1, 30720]"],
  [400, "Prompt exceeds max length"],
  [400, "The prompt (length 9000) is longer than the maximum model length of 8192."],
  [400, "Invalid 'messages': array too long."],
];

for (const [status, message] of OVERFLOWS) {
  Deno.test(`an overflow is recognized: ${message}`, async () => {
    assert.equal((await getFailure(status, createBody(message))).kind, "context_overflow");
  });
}

Deno.test("a short key is masked only as a whole word", async () => {
  const { providerMessage } = await getFailure(401, createBody("Unknown token 'k'; check top_k"), {
    apiKey: "k",
  });
  assert.equal(providerMessage, "Unknown token '[key]'; check top_k");
});

Deno.test("a key is masked when it is whole or abbreviated", async () => {
  const { providerMessage } = await getFailure(
    401,
    createBody(`x${API_KEY}, sk-mock-***cdef, ****cdef, and so on...`),
  );
  assert.equal(providerMessage, "x[key], [key], [key], and so on...");
});

Deno.test("an option that the SDK refuses is reported, and not retried", async () => {
  const failure = await getFailure(500, "Unexpected request", {
    provider: "deepseek",
    options: { reasoning_effort: "huge" },
  });
  assert.deepEqual([failure.kind, failure.retryAfterMs], ["invalid_options", undefined]);
  assert.match(failure.message, /model\.options.*reasoningEffort/);
});

Deno.test("an untrusted certificate is reported as such", { ignore: isOpensslMissing() }, async () => {
  const directory = await Deno.makeTempDir();
  await using _cleanup = { [Symbol.asyncDispose]: () => Deno.remove(directory, { recursive: true }) };
  await using server = startTlsServer(directory, "ca");
  const requestReply = createTestClient({
    provider: "anthropic",
    base_url: `https://127.0.0.1:${server.addr.port}`,
  });
  await assert.rejects(requestReply(), {
    kind: "untrusted_certificate",
    message: /UnknownIssuer.*DENO_CERT/,
  });
});
