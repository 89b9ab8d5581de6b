/** An OAuth client of `/mcp`, and the user who authorizes it. */
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { createClient } from "./server.ts";
import { createCookieClient } from "./visitor.ts";

export const REDIRECT_URI = "https://client.example/callback";

export const postForm = (base, path, fields, headers = {}) =>
  createCookieClient(base).post(path, new URLSearchParams(removeUndefined(fields)), headers);

const removeUndefined = (fields) => Object.entries(fields).filter(([, value]) => value !== undefined);

export const registerClient = (base, metadata = {}, headers = {}) =>
  createClient(base).post("/oauth/register", {
    client_name: "Test client",
    redirect_uris: [REDIRECT_URI],
    token_endpoint_auth_method: "none",
    ...metadata,
  }, headers);

/** A valid authorization request, with `overrides`. A parameter given as `undefined` is omitted. */
export function buildAuthorizationRequest(clientId, overrides = {}) {
  const verifier = randomBytes(32).toString("base64url");
  const parameters = {
    response_type: "code",
    client_id: clientId,
    redirect_uri: REDIRECT_URI,
    state: "a state & more",
    code_challenge: createHash("sha256").update(verifier).digest("base64url"),
    code_challenge_method: "S256",
    ...overrides,
  };
  return { verifier, parameters, query: `?${new URLSearchParams(removeUndefined(parameters))}` };
}

/** Does what the consent page does for `user`, a signed-in cookie client. Returns the URL that it redirects to. */
export async function decideConsent(user, query, approved = true) {
  const { status, body } = await user.post("/api/oauth/consent", { query, approved });
  assert.equal(status, 200, JSON.stringify(body));
  return new URL(body.redirect_to);
}

/** Returns the fields of the token request that redeems a new code. */
export async function obtainCode(user, clientId, overrides = {}) {
  const { verifier, parameters, query } = buildAuthorizationRequest(clientId, overrides);
  return {
    grant_type: "authorization_code",
    client_id: clientId,
    code: (await decideConsent(user, query)).searchParams.get("code"),
    code_verifier: verifier,
    redirect_uri: parameters.redirect_uri,
  };
}

export async function obtainTokens(base, user, clientId, overrides = {}) {
  const { status, body } = await postForm(base, "/oauth/token", await obtainCode(user, clientId, overrides));
  assert.equal(status, 200, JSON.stringify(body));
  return { ...body, client_id: clientId };
}

export const refreshTokens = (base, { client_id, refresh_token }, fields = {}) =>
  postForm(base, "/oauth/token", { grant_type: "refresh_token", client_id, refresh_token, ...fields });

export async function getPingStatus(base, { access_token }, path = "/mcp") {
  return (await createClient(base, access_token).post(path, { jsonrpc: "2.0", id: 1, method: "ping" }))
    .status;
}

/** Connects the official client, which knows only `url`. `user` allows it. `mcp.saved` has what it stored. */
export async function connectWithOAuth(url, user, providerOverrides = {}) {
  const saved = {};
  const authProvider = {
    redirectUrl: REDIRECT_URI,
    clientMetadata: { client_name: "Official client", redirect_uris: [REDIRECT_URI] },
    clientInformation: () => saved.client,
    saveClientInformation: (client) => void (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => void (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
    redirectToAuthorization: (authorizationUrl) => void (saved.authorizationUrl = authorizationUrl),
    ...providerOverrides,
  };
  const createTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
  const mcp = new Client({ name: "test", version: "1" });
  const unauthorized = createTransport();
  await assert.rejects(mcp.connect(unauthorized), UnauthorizedError);
  await unauthorized.finishAuth((await decideConsent(user, saved.authorizationUrl.search)).searchParams);
  await mcp.connect(createTransport());
  return Object.assign(mcp, { saved, [Symbol.asyncDispose]: () => mcp.close() });
}
