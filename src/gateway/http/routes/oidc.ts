/** The login and callback routes. The flow's state is in a signed cookie, so they may reach different replicas. */
import type { Context, Hono } from "hono";
import { generateCookie, generateSignedCookie, getSignedCookie } from "hono/cookie";
import { getErrorMessage } from "../../../lib/errors.ts";
import { truncateCodePoints } from "../../../lib/text/length.ts";
import { AccountError } from "../../../protocol/http/account_errors.ts";
import { appendCookies, getCookieOptions } from "../../accounts/cookies.ts";
import { getAccountErrorStatus } from "../../accounts/error_response.ts";
import { getRequestActor } from "../../accounts/event_actor.ts";
import { startLogin } from "../../accounts/logins.ts";
import { findOrCreateAccount, lacksRoles } from "../../accounts/oidc/claims.ts";
import { resolveNextUrl } from "../../accounts/oidc/next_url.ts";
import { createProvider, type Flow } from "../../accounts/oidc/provider.ts";
import type { AuthServices } from "../../accounts/types.ts";
import { getBaseUrl } from "../edge/site.ts";
import type { OpenEnv } from "../env.ts";
import { createRedirect } from "../redirect.ts";
import type { RenderPage } from "./workspace.ts";

const LOGIN_PATH = "/api/auth/oidc/login";
const CALLBACK_PATH = "/api/auth/oidc/callback";
const FLOW_SECONDS = 10 * 60;
/** Longer than the flow, so that the next attempt after a timeout still returns to the requested page. */
const COOKIE_SECONDS = 60 * 60;

type PendingFlow = Flow & { next: string; expiresAt: number };

/** One cookie for each sign-in, so that concurrent sign-ins in two tabs do not overwrite each other's state. */
const getFlowCookieName = (state: string) => `oidc_${state}`;

/** Adds the cause and the provider's error code, because the messages of `openid-client` are generic. */
function formatOidcError(error: unknown): string {
  const { cause } = error as Error;
  const denied = [error, cause].find((each) => each instanceof Deno.errors.NotCapable);
  if (denied) return `${denied.message.split(",")[0]}. Add that host to auth.oidc.extra_hosts.`;
  // A provider gives its code in the body, or in a list of WWW-Authenticate challenges.
  const oauthError = Array.isArray(cause) ? cause[0]?.parameters : error;
  const details = [
    getErrorMessage(error),
    cause instanceof Error && cause.message,
    oauthError?.error,
    oauthError?.error_description,
  ];
  return truncateCodePoints(details.filter(Boolean).join(": "), 500);
}

export function addOidcRoutes(open: Hono<OpenEnv>, services: AuthServices, renderPage: RenderPage): void {
  const { db, log, events, auth, cookieKey, config: { server, auth: { oidc } } } = services;
  // The edge would answer 401 for a path that has no open route.
  if (!oidc) return void open.on("GET", [LOGIN_PATH, CALLBACK_PATH], (c) => c.notFound());
  const provider = createProvider(
    oidc,
    (error) =>
      log.info("single sign-on continues without the userinfo endpoint", { error: formatOidcError(error) }),
  );

  async function callProvider<Result>(requestId: string, call: () => Promise<Result>) {
    try {
      return await call();
    } catch (error) {
      log.warn("single sign-on failed", { request_id: requestId, error: formatOidcError(error) });
      throw new AccountError(
        (error as { error?: unknown }).error === "access_denied" ? "sso_cancelled" : "sso_failed",
      );
    }
  }

  /** A sign-in is a browser navigation, so its error response is the workspace, which explains it. */
  function renderFailure({ env }: Context<OpenEnv>, error: unknown, next: string): Response {
    if (!(error instanceof AccountError)) throw error;
    events.emit({ ...getRequestActor(env), type: "login", outcome: "denied", detail: error.code });
    return renderPage(getAccountErrorStatus(error), {
      signInFailure: { code: error.code, requestId: env.requestId, next },
    });
  }

  async function startSignIn(c: Context<OpenEnv>, next: string): Promise<Response> {
    const { flow, url } = await callProvider(
      c.env.requestId,
      () => provider.startFlow(getBaseUrl(server, c.req.raw) + CALLBACK_PATH),
    );
    const pending: PendingFlow = { ...flow, next, expiresAt: Date.now() + FLOW_SECONDS * 1000 };
    const options = getCookieOptions(server, COOKIE_SECONDS, CALLBACK_PATH);
    const cookie = await generateSignedCookie(
      getFlowCookieName(flow.state),
      JSON.stringify(pending),
      cookieKey,
      options,
    );
    return appendCookies(createRedirect(url), [cookie]);
  }

  const completeSignIn = async (c: Context<OpenEnv>, pending: PendingFlow): Promise<Response> => {
    const { requestId } = c.env;
    if (pending.expiresAt < Date.now()) throw new AccountError("sso_expired");
    const callbackUrl = new URL(getBaseUrl(server, c.req.raw) + CALLBACK_PATH + new URL(c.req.url).search);
    const claims = await callProvider(requestId, () => provider.completeFlow(callbackUrl, pending));
    if (lacksRoles(claims, oidc.rolesClaim)) {
      log.info("the identity provider sent no roles claim", {
        request_id: requestId,
        roles_claim: oidc.rolesClaim,
      });
    }
    const user = await findOrCreateAccount(db, oidc, claims, getRequestActor(c.env));
    // The user's roles may have changed.
    auth.clearCache();
    const login = user && await startLogin(services, user, c);
    if (!login) throw new AccountError("account_disabled");
    return appendCookies(createRedirect(pending.next), login.cookies);
  };

  open.get(LOGIN_PATH, (c) => {
    const next = resolveNextUrl(getBaseUrl(server, c.req.raw), server.corsOrigins, c.req.query("next"));
    return startSignIn(c, next).catch((error) => renderFailure(c, error, next));
  });

  open.get(CALLBACK_PATH, async (c) => {
    const stored = await getSignedCookie(c, cookieKey, getFlowCookieName(c.req.query("state") ?? ""));
    if (!stored) {
      return renderFailure(c, new AccountError("sso_expired"), `${getBaseUrl(server, c.req.raw)}/`);
    }
    const pending: PendingFlow = JSON.parse(stored);
    const response = await completeSignIn(c, pending).catch((error) => renderFailure(c, error, pending.next));
    const expiredCookie = generateCookie(
      getFlowCookieName(pending.state),
      "",
      getCookieOptions(server, 0, CALLBACK_PATH),
    );
    return appendCookies(response, [expiredCookie]);
  });
}
