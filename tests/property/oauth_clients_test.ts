import assert from "node:assert/strict";
import * as fc from "fast-check";
import {
  getClientName,
  isMetadataDocumentUrl,
  parseMetadataDocument,
} from "../../src/gateway/oauth/client_metadata.ts";
import { isAllowedRedirectUri, matchesRedirectUri } from "../../src/gateway/oauth/redirect_uris.ts";
import { formatMcpPath, parseResource } from "../../src/gateway/oauth/resource.ts";
import { assertProperty } from "../support/property.ts";

const CLIENT_ID = "https://client.example/client.json";
const DOCUMENT = {
  client_id: CLIENT_ID,
  client_name: "Client",
  redirect_uris: ["https://client.example/cb"],
};

const uriArbitrary = fc.tuple(
  fc.constantFrom(
    "http://",
    "https://",
    "HTTP:\\\\",
    "app://",
    "JavaScript:",
    " javascript:",
    "java\tscript://",
  ),
  fc.constantFrom("localhost", "127.0.0.1", "localhost@a.example", "localhost.a.example", "a.example", ""),
  fc.constantFrom("", ":80", ":5000"),
  fc.constantFrom("", "/cb", "/cb/../other", "/cb?a", "/cb#"),
).map((parts) => parts.join(""));

Deno.test("an allowed redirect URI runs no script, and uses plain HTTP only on loopback", () =>
  assertProperty(fc.property(uriArbitrary.filter(isAllowedRedirectUri), (uri) => {
    const { protocol, hostname } = new URL(uri);
    assert.ok(
      protocol === "http:" ? ["localhost", "127.0.0.1"].includes(hostname) : /^(https|app):$/.test(protocol),
    );
  })));

Deno.test("a redirect URI that matches differs at most in its loopback port", () =>
  assertProperty(fc.property(uriArbitrary, (uri) => {
    const url = URL.parse(uri);
    const isSame = url?.href === `http://localhost${url?.port && `:${url.port}`}/cb`;
    assert.equal(matchesRedirectUri("http://localhost:1/cb", uri), isSame);
  })));

Deno.test("a client's name is short visible text", () =>
  assertProperty(fc.property(fc.string({ unit: "binary", size: "large" }), (name) => {
    const client_name = `\u202e\0${name}`;
    assert.match(getClientName({ ...DOCUMENT, client_name }), /^[^\p{Cc}\p{Cf}]{1,80}$/u);
  })));

Deno.test("an agent's resource URL parses back to the agent, for its own issuer only", () =>
  assertProperty(fc.property(fc.stringMatching(/^[a-z人 %/?#]{1,20}$/), (agent) => {
    const resource = `https://a.example/team${formatMcpPath(agent)}`;
    assert.equal(parseResource("https://a.example/team", resource), agent);
    assert.equal(parseResource("https://a.example", resource), undefined);
  })));

Deno.test("a metadata document's URL is HTTPS, has a path, and is normalized", () => {
  assert.ok(isMetadataDocumentUrl(CLIENT_ID));
  const invalid = [
    "http://a.example/c",
    "https://a.example",
    "https://u@a.example/c",
    "https://a.example/x/../c",
  ];
  assert.deepEqual([...invalid, `${CLIENT_ID}#x`].filter(isMetadataDocumentUrl), []);
});

Deno.test("a metadata document must name its own URL and support a public client", () => {
  const parseWith = (fields) => parseMetadataDocument(CLIENT_ID, { ...DOCUMENT, ...fields });
  const signed = { token_endpoint_auth_method: "private_key_jwt" };
  assert.equal(parseWith({ ...signed, token_endpoint_auth_methods_supported: ["none"] }).name, "Client");
  assert.throws(() => parseWith(signed), /"none"/);
  assert.throws(() => parseWith({ client_id: "https://other.example/client.json" }), /differs/);
  assert.throws(() => parseWith({ redirect_uris: ["javascript:alert(1)"] }), /redirect_uris/);
});
