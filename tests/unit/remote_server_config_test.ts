import assert from "node:assert/strict";
import { discoverProvider } from "../../src/egress/credentials/mcp_discovery.ts";
import { createProviders } from "../../src/egress/credentials/providers.ts";
import { parseTestConfig, planTestDeployment, setEnvironmentVariables } from "../support/planning.ts";
import { createHome } from "../support/server.ts";

const url = "https://mcp.example.com/mcp";
const issuer = "https://id.example.com";
const connections = { tracker: { origins: ["https://api.example.com"] } };

Deno.test("the gateway's deployment has none of a remote server's secrets", async () => {
  using _variables = setEnvironmentVariables({
    REMOTE_TEST_TOKEN: "variable-s3cret",
    REMOTE_TEST_REGION: "eu-west",
  });
  await using home = await createHome();
  const headers = {
    Authorization: "Bearer ${REMOTE_TEST_TOKEN}",
    "X-Api-Key": "literal-s3cret",
    "X-Custom": "id=${REMOTE_TEST_TOKEN}",
    "X-Region": "$REMOTE_TEST_REGION",
  };
  const { deployment } = await planTestDeployment(home, {
    mcp_servers: {
      keyed: { url, headers },
      issues: { url, oauth2: { issuer, client_id: "a", client_secret: "client-s3cret" } },
    },
  });
  assert.doesNotMatch(JSON.stringify(deployment), /s3cret/);
  assert.equal(deployment.plugins[0].mcpServer.headers["X-Region"], "eu-west");
});

const parseRemoteServer = (entry) =>
  parseTestConfig({ path: "/no-such-home" }, { mcp_servers: { issues: { url, ...entry } } }).plugins[0];

Deno.test("a header that holds a setting is not a secret, whose value responses would lose", () => {
  const headers = {
    "X-Auth-Type": "basic",
    "X-Max-Tokens": "4096",
    "X-Author": "maria",
    "X-Use-Auth": "true",
  };
  assert.deepEqual(parseRemoteServer({ headers }).mcpServer.headers, headers);
});

Deno.test("the secret of a header excludes its scheme, so that an echo without the scheme is filtered", () => {
  const headers = { Authorization: "Basic YTpzM2NyZXQ=", "X-Authorisation": "Bearer s3cret" };
  assert.deepEqual(parseRemoteServer({ headers }).implicitConnections.map(({ value }) => value), [
    "YTpzM2NyZXQ=",
    "s3cret",
  ]);
});

const parseClientConnection = () =>
  parseRemoteServer({ oauth2: { issuer: `${issuer}/`, client_id: "bulkhead", client_secret: "new" } })
    .implicitConnections[0];

Deno.test("a new client secret is sent only to the configured issuer", () => {
  const getSentSecret = (issuer) =>
    createProviders().getEndpoint(parseClientConnection(), {
      discoveredProvider: { issuer, clientId: "bulkhead", clientSecret: "old", resource: url },
    }).provider.clientSecret;
  assert.equal(getSentSecret(issuer), "new");
  assert.throws(() => getSentSecret("https://previous.example.com"), { kind: "denied" });
});

/** Runs discovery against a mock `fetch`. Each authorization server's metadata claims to be that of `issuer`. */
function discoverWithIssuers(authorization_servers) {
  function fetchMetadata(target) {
    const { origin, pathname } = new URL(target);
    return Response.json(
      pathname.includes("protected-resource") ? { resource: url, authorization_servers } : {
        issuer,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        response_types_supported: ["code"],
      },
    );
  }
  return discoverProvider(parseClientConnection().mcpAuthorization, {}, [], fetchMetadata);
}

Deno.test("discovery refuses every authorization server but oauth2.issuer", async () => {
  for (
    const issuers of [["https://other.example.com"], [`${issuer}/tenant`], [`${issuer}.example.org`], []]
  ) {
    await assert.rejects(discoverWithIssuers(issuers), /oauth2.issuer is .* another authorization server/);
  }
});

Deno.test("discovery selects oauth2.issuer among several authorization servers", async () => {
  assert.partialDeepStrictEqual(await discoverWithIssuers(["https://other.example.com", issuer]), {
    tokenUrl: `${issuer}/token`,
    clientSecret: "new",
  });
});

const INVALID_CONFIGS = {
  "a header with a line break": [
    { issues: { url, headers: { "X-A": "a\nb" } } },
    /headers.X-A must be one line/,
  ],
  "a Host header": [{ issues: { url, headers: { Host: "a" } } }, /headers.Host is set by Bulkhead/],
  "an unknown connection": [{ issues: { url, connection: "trackr" } }, /did you mean "tracker"/],
  "a connection for another origin": [
    { issues: { url, connection: "tracker" } },
    /add that to connections.tracker.origins/,
  ],
  "the name of a connection": [{ tracker: { url } }, /add connection: tracker to use that/],
  "oauth2 with another credential": [
    { issues: { url, oauth2: {}, headers: { Authorization: "a" } } },
    /oauth2 cannot be combined/,
  ],
  "a client secret with no id": [{ issues: { url, oauth2: { client_secret: "a" } } }, /needs client_id/],
  "a client id with no issuer": [{ issues: { url, oauth2: { client_id: "a" } } }, /client_id needs issuer/],
  "an unencrypted issuer": [
    { issues: { url, oauth2: { issuer: "http://id.example.com" } } },
    /must use https/,
  ],
  "a grant of another server's own connection": [
    { issues: { url }, local: { package: "npm:a@1", permissions: { connections: ["issues"] } } },
    /"issues" is granted, but is not defined/,
  ],
};

for (const [description, [mcp_servers, expected]] of Object.entries(INVALID_CONFIGS)) {
  Deno.test(`${description} is refused`, () => {
    assert.throws(() => parseTestConfig({ path: "/no-such-home" }, { connections, mcp_servers }), expected);
  });
}
