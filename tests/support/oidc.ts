/** A real OpenID provider on loopback. Its sign-in page has one field, `account`, and two buttons. */
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const CLIENT = { client_id: "bulkhead", client_secret: "a secret, with: punctuation" };
const SIGN_IN_PAGE = `<!doctype html><title>Identity provider</title><form method="post">
  <label>Account <input name="account"></label> <button>Continue</button>
  <button name="cancel" value="yes">Cancel</button></form>`;

async function handleInteraction(provider, request, response) {
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(SIGN_IN_PAGE);
  const form = new URLSearchParams(await text(request));
  if (form.has("cancel")) return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const accountId = form.get("account");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

/**
 * `accounts` maps subjects to their claims, and may be changed at any time. Put `config` under `auth.oidc`, and
 * call `serveClient` with Bulkhead's public URL once that is known. With `tls`, a certificate and key, it uses https.
 */
export async function startOidcProvider(accounts, tls = undefined) {
  const server = (tls ? createTlsServer(tls) : createServer()).listen(0, "127.0.0.1");
  await once(server, "listening");
  const issuer = `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`;
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  return {
    accounts,
    config: { issuer, ...CLIENT, roles_claim: "groups", admin_role: "operators" },
    /** `settings` override the provider's configuration. A second call replaces the first. Returns the Koa app. */
    serveClient(publicUrl, settings = {}) {
      const provider = new Provider(issuer, {
        clients: [{ ...CLIENT, redirect_uris: [`${publicUrl}/api/auth/oidc/callback`] }],
        claims: { openid: ["sub"], profile: ["preferred_username", "groups"], email: ["email"] },
        findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
        features: { devInteractions: { enabled: false } },
        pkce: { required: () => true },
        jwks: { keys: [key] },
        cookies: { keys: [crypto.randomUUID()] },
        ttl: { Interaction: 600, Session: 600, Grant: 600, AccessToken: 600, IdToken: 600 },
        ...settings,
      });
      server.removeAllListeners("request").on("request", (request, response) => {
        if (request.url.startsWith("/interaction/")) handleInteraction(provider, request, response);
        else provider.callback()(request, response);
      });
      return provider;
    },
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

/** Submits `form` on the provider's page with the cookie client `client`, and returns Bulkhead's callback URL. */
export async function passProvider(client, form, start = "/api/auth/oidc/login") {
  let url = start;
  while (!/\/api\/(auth\/oidc|connections)\/callback\?/.test(url)) {
    const isLoginPage = url.includes("/interaction/");
    const response = await (isLoginPage ? client.post(url, new URLSearchParams(form)) : client.get(url));
    if (!response.headers.has("location")) {
      throw new Error(`${url} answered ${response.status}: ${response.body}`);
    }
    url = new URL(response.headers.get("location"), URL.parse(url) ?? undefined).href;
  }
  return url;
}
