import { generateCookie } from "hono/cookie";
import type { CookieOptions } from "hono/utils/cookie";
import { DAY_MS } from "../../lib/units.ts";
import type { ServerConfig } from "../../protocol/deployment.ts";
import { hashSecret } from "../../storage/accounts/secrets.ts";
import { getPathPrefix } from "../http/edge/site.ts";

export const DAY_SECONDS = DAY_MS / 1000;

const LOGIN_COOKIE = "access_token";
const CSRF_COOKIE = "csrf_token";
/** Matches only Bulkhead's secret format, because another program on this host may use the same cookie name. */
const LOGIN_COOKIES = /(?:^|; ?)(access_token(?:_\d+)?)=(bh_login_[\da-f]{64})/g;

/**
 * Browsers share cookies among the ports of a host, so `name` gets the port in the browser's address as a suffix.
 * Otherwise a second Bulkhead on the host would overwrite the cookie.
 */
export function getScopedCookieName({ publicUrl }: ServerConfig, request: Request, name: string): string {
  const address = publicUrl ?? request.headers.get("host") ?? "";
  const port = /:(\d+)(?:\/|$)/.exec(address)?.[1] ?? (address.startsWith("https:") ? "443" : "80");
  return `${name}_${port}`;
}

/** At most two distinct secrets: that of this port's cookie, and then that of `access_token`. */
export function readLoginSecrets(server: ServerConfig, request: Request): string[] {
  const matches = [...(request.headers.get("cookie") ?? "").matchAll(LOGIN_COOKIES)];
  const secrets = [getScopedCookieName(server, request, LOGIN_COOKIE), LOGIN_COOKIE]
    .map((name) => matches.find((match) => match[1] === name)?.[2]);
  return [...new Set(secrets)].filter((secret) => secret !== undefined);
}

/** Derived from the login secret, so a `csrf_token` cookie set by a sibling host or port is rejected. */
export function deriveCsrfToken(loginSecret: string): string {
  return hashSecret(`csrf ${loginSecret}`);
}

/** The attributes of every cookie. `path` is relative to the prefix of `public_url`. */
export function getCookieOptions(server: ServerConfig, maxAge: number, path = ""): CookieOptions {
  return {
    path: getPathPrefix(server) + path || "/",
    maxAge,
    httpOnly: true,
    sameSite: "Lax",
    secure: server.publicUrl?.startsWith("https:"),
  };
}

export function appendCookies(response: Response, cookies: string[]): Response {
  for (const cookie of cookies) response.headers.append("set-cookie", cookie);
  return response;
}

/** Sets a cookie under its own name, which programs read, and under its scoped name. */
function createCookiePair(
  server: ServerConfig,
  request: Request,
  name: string,
  value: string,
  options: CookieOptions,
): string[] {
  return [name, getScopedCookieName(server, request, name)].map((each) =>
    generateCookie(each, value, options)
  );
}

export function createCsrfCookies(server: ServerConfig, request: Request, token: string, days = 1): string[] {
  const options = { ...getCookieOptions(server, days * DAY_SECONDS), httpOnly: false };
  return createCookiePair(server, request, CSRF_COOKIE, token, options);
}

/** The login and CSRF cookies. Without `login`, they are expired, which deletes them. */
export function createLoginCookies(
  server: ServerConfig,
  request: Request,
  login?: { secret: string; days: number },
): string[] {
  const { secret = "", days = 0 } = login ?? {};
  return [
    ...createCookiePair(server, request, LOGIN_COOKIE, secret, getCookieOptions(server, days * DAY_SECONDS)),
    ...createCsrfCookies(server, request, secret && deriveCsrfToken(secret), days),
  ];
}
