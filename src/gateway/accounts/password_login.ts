/** What the routes that sign in with a password share. */
import type { Context } from "hono";
import { generateSignedCookie } from "hono/cookie";
import { AccountError } from "../../protocol/http/account_errors.ts";
import { hashSecret } from "../../storage/accounts/secrets.ts";
import type { User } from "../../storage/accounts/users.ts";
import type { OpenEnv } from "../http/env.ts";
import { createJsonResponse } from "../http/responses.ts";
import { appendCookies, DAY_SECONDS, getCookieOptions, getScopedCookieName } from "./cookies.ts";
import { startLogin } from "./logins.ts";
import type { AuthServices } from "./types.ts";

export const LOGIN_PATH = "/api/auth/login";
/**
 * Identifies a browser that has signed in with the current password. It has its own rate limit, so failed attempts by
 * other clients cannot lock it out.
 */
export const DEVICE_COOKIE = "known_device";
const DEVICE_DAYS = 365;

export const getDevicePrefix = (user: User) => hashSecret(`device ${user.passwordHash}`);

/** Responds with the login cookies. The caller must have verified the password of `user`. */
export async function startPasswordLogin(
  services: AuthServices,
  user: User | undefined,
  c: Context<OpenEnv>,
): Promise<Response> {
  const login = user && await startLogin(services, user, c);
  if (!login) throw new AccountError("invalid_login");
  const device = await generateSignedCookie(
    getScopedCookieName(services.config.server, c.req.raw, DEVICE_COOKIE),
    `${getDevicePrefix(user)}-${crypto.randomUUID()}`,
    services.cookieKey,
    getCookieOptions(services.config.server, DEVICE_DAYS * DAY_SECONDS, LOGIN_PATH),
  );
  return appendCookies(createJsonResponse(login.me), [...login.cookies, device]);
}

export function requirePasswordLogin({ config }: AuthServices): void {
  if (!config.auth.passwordLogin) throw new AccountError("password_login_off");
}
