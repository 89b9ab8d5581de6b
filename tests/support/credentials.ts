/** An outside service and its OAuth provider, for the tests of stored credentials. */
import assert from "node:assert/strict";
import { passProvider, startOidcProvider } from "./oidc.ts";
import { getFixturePath } from "./server.ts";

/** Answers 204, and records each request's bearer token in `tokens`. */
export function startService() {
  const tokens = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    tokens.push(request.headers.get("authorization")?.replace(/^Bearer /, ""));
    return new Response(null, { status: 204 });
  });
  return {
    origin: `http://127.0.0.1:${server.addr.port}`,
    tokens,
    /** Runs the action `request` of `connection`'s plugin, and returns the token that arrived. */
    async receiveToken(user, connection) {
      const { status, body } = await user.action(connection, "request");
      assert.deepEqual({ status, body }, { status: 200, body: 204 });
      return tokens.at(-1);
    },
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}

export const createClientEntry = (connection, service, overrides = {}) => ({
  name: `${connection}_plugin`,
  use: `${getFixturePath("credentials/client.ts")}:${connection}`,
  config: { connection, url: service.origin },
  permissions: { connections: [connection] },
  ...overrides,
});

export const saveSecret = (user, name, value) => user.call("PUT", `/api/connections/${name}`, { value });
export const disconnect = (user, name) => user.call("DELETE", `/api/connections/${name}`);
export const getListing = async (user, name) =>
  (await user.get("/api/connections")).body.find((each) => each.name === name);

/**
 * `oidc-provider` with rotating refresh tokens: reusing one revokes the grant. Put `config` under a connection's
 * `oauth2`, and call `serveClient` with Bulkhead's URL. `interceptToken` is Koa middleware for the token endpoint.
 */
export async function startOAuthProvider() {
  const oidc = await startOidcProvider({});
  const { issuer, client_id, client_secret } = oidc.config;
  const provider = {
    config: {
      authorization_url: `${issuer}/auth`,
      token_url: `${issuer}/token`,
      client_id,
      client_secret,
      scopes: ["openid", "offline_access"],
    },
    tokenLifetimeSeconds: 600,
    /** The bodies of the token endpoint's successful responses, with their `grant_type`. */
    grants: [],
    interceptToken: undefined,
    app: undefined,
    serveClient(url) {
      provider.app = oidc.serveClient(url, {
        clients: [{
          client_id,
          client_secret,
          redirect_uris: [`${url}/api/connections/callback`],
          grant_types: ["authorization_code", "refresh_token"],
        }],
        rotateRefreshToken: true,
        ttl: {
          ...Object.fromEntries(
            ["Interaction", "Session", "Grant", "IdToken", "RefreshToken"].map((name) => [name, 600]),
          ),
          AccessToken: () => provider.tokenLifetimeSeconds,
        },
      });
      provider.app.use((context, next) =>
        context.path === "/token" && provider.interceptToken ? provider.interceptToken(context, next) : next()
      );
      provider.app.on(
        "grant.success",
        ({ body, oidc }) => provider.grants.push({ ...body, grant_type: oidc.params.grant_type }),
      );
    },
    countRefreshes: () => provider.grants.filter(({ grant_type }) => grant_type === "refresh_token").length,
    [Symbol.asyncDispose]: oidc[Symbol.asyncDispose],
  };
  return provider;
}

/** Follows the redirects of the cookie client `browser` through the provider, and returns the callback's URL. */
export function getCallbackUrl(browser, connection, { form = { account: "someone" }, query = "" } = {}) {
  for (const name of browser.jar.keys()) if (name.startsWith("_session")) browser.jar.delete(name);
  return passProvider(browser, form, `/api/connections/${connection}/authorize${query}`);
}

/** Completes the authorization, and returns where Bulkhead sends the browser. */
export async function connectOAuth(browser, connection, options = {}) {
  const { status, headers, body } = await browser.get(await getCallbackUrl(browser, connection, options));
  assert.equal(status, 302, body);
  return headers.get("location");
}
