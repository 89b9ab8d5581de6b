/** What MCP servers and clients send before their first call: discovery, handshakes and authorization requests. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { discoverProvider } from "../../src/egress/credentials/mcp_discovery.ts";
import { HttpError } from "../../src/gateway/http/responses.ts";
import { applyDecision, parseAuthorizationRequest } from "../../src/gateway/oauth/authorization.ts";
import { performHandshake } from "../../src/gateway/plugins/runtimes/mcp/handshake.ts";
import { ProtocolError } from "../../src/protocol/ipc/frames.ts";
import { assertProperty } from "../support/property.ts";

const jsonValue = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.constant({ toString: 1 }));

/** `valid` with up to two of its fields omitted, or replaced by one of `values`. */
const createMutationArbitrary = (valid, values) =>
  fc.dictionary(fc.constantFrom(...Object.keys(valid)), fc.option(values, { nil: undefined }), { maxKeys: 2 })
    .map((changes) => JSON.parse(JSON.stringify({ ...valid, ...changes })));

Deno.test("discovery requests only https URLs, and gives a configured client only to its issuer", async () => {
  const [serverUrl, issuer] = ["https://server.test/mcp", "https://issuer.test"];
  const url = fc.constantFrom(
    issuer,
    `${issuer}.other.test`,
    "https://other.test",
    "http://other.test",
    "file:///",
  );
  const values = fc.oneof(url, fc.array(url, { maxLength: 2 }), jsonValue);
  const resourceDocument = createMutationArbitrary(
    { resource: serverUrl, authorization_servers: [issuer], scopes_supported: ["read"] },
    values,
  );
  const endpoints = { authorization_endpoint: `${issuer}/a`, token_endpoint: `${issuer}/t` };
  const serverDocument = createMutationArbitrary(
    { issuer, ...endpoints, response_types_supported: ["code"], code_challenge_methods_supported: ["S256"] },
    values,
  );
  const config = { serverUrl, issuer, clientId: "id", clientSecret: "secret" };
  let successCount = 0;
  await assertProperty(fc.asyncProperty(resourceDocument, serverDocument, async (resource, server) => {
    const origins = new Set();
    const provider = await discoverProvider(config, {}, [], (url) => {
      origins.add(new URL(url).origin);
      return Promise.resolve(Response.json(url.includes("protected-resource") ? resource : server));
    }).catch(() => undefined);
    assert.ok(origins.isSubsetOf(new Set(["https://server.test", issuer])), [...origins].join());
    if (!provider) return;
    successCount++;
    assert.equal(provider.issuer, issuer);
    assert.match(`${provider.authorizationUrl} ${provider.tokenUrl}`, /^https:\S+ https:\S+$/);
    assert.equal(new URL(provider.resource).origin, "https://server.test");
  }));
  assert.ok(successCount > 0);
});

Deno.test("a handshake agrees on a known revision, or fails with a protocol error", async () => {
  const revisions = ["2026-07-28", "2025-06-18"];
  const result = createMutationArbitrary(
    { protocolVersion: revisions[1], supportedVersions: revisions, capabilities: { tools: {} } },
    fc.oneof(jsonValue, fc.record({ tools: jsonValue, prompts: jsonValue })),
  );
  let successCount = 0;
  await assertProperty(fc.asyncProperty(result, fc.boolean(), async (result, isRemote) => {
    const session = { requestResult: () => Promise.resolve(result), sendNotification() {} };
    let revision;
    const capabilities = await performHandshake(session, isRemote, (agreed) => revision = agreed)
      .catch((error) => assert(error instanceof ProtocolError, error));
    if (!capabilities) return;
    successCount++;
    assert.ok(revisions.includes(revision), revision);
    assert.ok(Object.values(capabilities).every((value) => typeof value === "boolean"));
  }));
  assert.ok(successCount > 0);
});

Deno.test("an authorization request gets 400, or returns only to a registered URI, and needs PKCE", async () => {
  const [issuer, client_id] = ["https://bulkhead.test", "https://client.test/client.json"];
  const redirect_uri = "https://client.test/callback";
  const text = JSON.stringify({ client_id, client_name: "Client", redirect_uris: [redirect_uri] });
  const services = {
    egress: { fetchPublicDocument: () => Promise.resolve({ status: 200, text }) },
    db: { readOne: () => Promise.resolve(undefined) },
  };
  const valid = {
    client_id,
    redirect_uri,
    response_type: "code",
    code_challenge: "a".repeat(43),
    code_challenge_method: "S256",
    resource: `${issuer}/mcp`,
    state: "state",
    scope: "any",
  };
  const value = fc.oneof(
    fc.string({ unit: "grapheme" }),
    fc.constantFrom(
      "plain",
      "token",
      "constructor",
      `${redirect_uri}/..`,
      `${issuer}.other.test/mcp`,
      "\0\n",
    ),
  );
  const extraName = fc.constantFrom(...Object.keys(valid), "allowed", "access_token", "__proto__");
  const extras = fc.array(fc.tuple(extraName, value), { maxLength: 1 });
  let validCount = 0;
  await assertProperty(
    fc.asyncProperty(createMutationArbitrary(valid, value), extras, async (fields, extras) => {
      const parameters = new URLSearchParams([...Object.entries(fields), ...extras]);
      const request = await parseAuthorizationRequest(services, issuer, parameters)
        .catch((error) => assert(error instanceof HttpError && error.status === 400, error));
      if (!request) return;
      const url = new URL(await applyDecision(services, {}, request, false));
      assert.equal(url.origin + url.pathname, redirect_uri);
      assert.equal(url.searchParams.get("state"), parameters.get("state"));
      if (request.error) return;
      validCount++;
      assert.deepEqual(parameters.getAll("code_challenge_method"), ["S256"]);
      assert.match(parameters.getAll("code_challenge").join(), /^[\w-]{43}$/);
    }),
  );
  assert.ok(validCount > 0);
});
