import type { Hono } from "hono";
import { AccountError } from "../../../protocol/http/account_errors.ts";
import { findCredential, revokeCredential } from "../../../storage/accounts/credentials.ts";
import { findUser } from "../../../storage/accounts/users.ts";
import {
  appendCookies,
  createCsrfCookies,
  createLoginCookies,
  deriveCsrfToken,
  readLoginSecrets,
} from "../../accounts/cookies.ts";
import { getRequestActor } from "../../accounts/event_actor.ts";
import { toCurrentUser } from "../../accounts/logins.ts";
import type { AuthServices } from "../../accounts/types.ts";
import type { ApiEnv, OpenEnv } from "../env.ts";
import { createJsonResponse } from "../responses.ts";

export function addSessionRoutes(open: Hono<OpenEnv>, api: Hono<ApiEnv>, services: AuthServices): void {
  const { db, config: { server }, auth } = services;

  async function findLogins(request: Request) {
    const logins = await Promise.all(
      readLoginSecrets(server, request).map(async (secret) => {
        const login = await findCredential(db, "login", { secret });
        return login && { ...login, csrfToken: deriveCsrfToken(secret) };
      }),
    );
    return logins.filter((login) => login !== undefined);
  }

  api.get("/api/auth/me", async ({ env: { caller }, req }) => {
    const logins = caller.loginId ? await findLogins(req.raw) : [];
    const csrfToken = logins.find(({ id }) => id === caller.loginId)?.csrfToken;
    const response = createJsonResponse(
      toCurrentUser(caller, await findUser(db, caller.username), csrfToken),
    );
    // Without its CSRF cookie, a login could make no change until it expires.
    const isCookieMissing = csrfToken !== undefined && !req.header("cookie")!.includes(csrfToken);
    return isCookieMissing
      ? appendCookies(response, createCsrfCookies(server, req.raw, csrfToken))
      : response;
  });

  // Open, so that it succeeds after the login has ended. The edge has checked the Origin header.
  open.post("/api/auth/logout", async ({ env, req }) => {
    const logins = await findLogins(req.raw);
    const csrfToken = logins[0]?.csrfToken;
    const sentToken = req.header("x-csrf-token") || undefined;
    if (csrfToken && sentToken !== csrfToken && (sentToken || req.header("cookie")!.includes(csrfToken))) {
      throw new AccountError("invalid_csrf_token");
    }
    for (const { id, user } of logins) {
      await revokeCredential(db, "login", id, { ...getRequestActor(env), userId: user.id });
      auth.clearCache();
    }
    return appendCookies(createJsonResponse({ ok: true }), createLoginCookies(server, req.raw));
  });
}
