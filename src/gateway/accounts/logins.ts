import type { Context } from "hono";
import type { CurrentUser } from "../../protocol/http/accounts.ts";
import { createLogin } from "../../storage/accounts/credentials.ts";
import type { User } from "../../storage/accounts/users.ts";
import type { Caller, OpenEnv } from "../http/env.ts";
import { toCaller } from "./authenticator.ts";
import { createLoginCookies, deriveCsrfToken } from "./cookies.ts";
import { getRequestActor } from "./event_actor.ts";
import type { AuthServices } from "./types.ts";

const PASSWORD_LOGIN_DAYS = 14;
/** Short, because a role or account that the provider has removed is detected only at the next sign-in. */
const OIDC_LOGIN_DAYS = 1;

export function toCurrentUser(
  { principal, username }: Caller,
  user: User | undefined,
  csrfToken: string | undefined,
): CurrentUser {
  return {
    user_id: principal.userId,
    username,
    is_admin: principal.isAdmin,
    roles: [...principal.roles],
    has_password: Boolean(user?.passwordHash),
    csrf_token: csrfToken ?? null,
  };
}

/** Resolves to `undefined` if the user is disabled, or if the password has changed since `user` was read. */
export async function startLogin(
  { db, config, log }: AuthServices,
  user: User,
  { env, req }: Context<OpenEnv>,
) {
  const days = user.passwordHash ? PASSWORD_LOGIN_DAYS : OIDC_LOGIN_DAYS;
  const secret = await createLogin(db, user, days, getRequestActor(env));
  if (!secret) return;
  log.info("signed in", { request_id: env.requestId, user_id: user.id, username: user.username });
  return {
    me: toCurrentUser(toCaller(user, false), user, deriveCsrfToken(secret)),
    cookies: createLoginCookies(config.server, req.raw, { secret, days }),
  };
}
