/** Resolves a request's bearer token or login cookie to its caller. */
import { isPreApprovalAllowed, limitTokenExpiry } from "../../protocol/access/token_policy.ts";
import type { GatewayConfig } from "../../protocol/deployment.ts";
import { AccountError } from "../../protocol/http/account_errors.ts";
import type { Awaitable, Principal } from "../../sdk/types/plugin_api.ts";
import { type CredentialKind, findCredential } from "../../storage/accounts/credentials.ts";
import type { User } from "../../storage/accounts/users.ts";
import type { Database } from "../../storage/database.ts";
import type { Caller } from "../http/env.ts";
import { deriveCsrfToken, readLoginSecrets } from "./cookies.ts";
import { createLookupCache } from "./lookup_cache.ts";

export interface Authenticator {
  /** Returns `undefined` without a valid credential. Throws a 403 if a cookie request lacks its CSRF token. */
  authenticate(request: Request, accepted: "token" | "token_or_cookie"): Awaitable<Caller | undefined>;
  /** Resolves to `undefined` if the login has ended. */
  findLoginPrincipal(loginId: string): Promise<Principal | undefined>;
  /** Call after changing a credential or a user, so that the change applies at once on this replica. */
  clearCache(): void;
}

interface CachedCaller extends Caller {
  expiresAt: number | null;
  csrfToken: string;
}

const BEARER = /^bearer +(\S{1,128})/i;

export function toCaller(
  user: Pick<User, "id" | "username" | "isAdmin" | "roles">,
  preApproved: boolean,
): Caller {
  const principal = { userId: user.id, isAdmin: user.isAdmin, isInternal: false, roles: user.roles };
  return { principal, username: user.username, preApproved, loginId: null };
}

function verifyCsrfToken(
  request: Request,
  cookies: string,
  caller: CachedCaller | undefined,
): Caller | undefined {
  if (!caller || request.method === "GET" || request.method === "HEAD") return caller;
  const { csrfToken } = caller;
  if (request.headers.get("x-csrf-token") === csrfToken && cookies.includes(csrfToken)) return caller;
  throw new AccountError("invalid_csrf_token");
}

export function createAuthenticator(
  db: Database,
  { server, auth: { tokens: policy } }: GatewayConfig,
): Authenticator {
  const createCallerCache = (kind: CredentialKind) =>
    createLookupCache<CachedCaller>(async (secret) => {
      const credential = await findCredential(db, kind, { secret });
      if (!credential) return;
      const { user, createdAt } = credential;
      const expiresAt = kind === "token"
        ? limitTokenExpiry(policy, createdAt, credential.expiresAt)
        : credential.expiresAt;
      if (expiresAt !== null && expiresAt <= Date.now()) return;
      return {
        ...toCaller(user, credential.preApproved && isPreApprovalAllowed(policy, user)),
        loginId: kind === "login" ? credential.id : null,
        tokenId: kind === "token" ? credential.id : undefined,
        expiresAt,
        csrfToken: deriveCsrfToken(secret),
      };
    });
  const tokens = createCallerCache("token");
  const logins = createCallerCache("login");
  const loginsById = createLookupCache((id) => findCredential(db, "login", { id }));

  return {
    authenticate(request, accepted) {
      // With another scheme, such as a proxy's Basic, the cookie still applies.
      const token = BEARER.exec(request.headers.get("authorization") ?? "")?.[1];
      if (token !== undefined) return tokens.get(token);
      if (accepted === "token") return;
      const cookies = request.headers.get("cookie") ?? "";
      const [secret, fallbackSecret] = readLoginSecrets(server, request);
      if (secret === undefined) return;
      const caller = logins.get(secret);
      if (caller instanceof Promise) {
        return caller.then((resolved) =>
          resolved ?? (fallbackSecret ? logins.get(fallbackSecret) : undefined)
        ).then((resolved) => verifyCsrfToken(request, cookies, resolved));
      }
      return verifyCsrfToken(request, cookies, caller);
    },
    async findLoginPrincipal(loginId) {
      const login = await loginsById.get(loginId);
      return login && toCaller(login.user, false).principal;
    },
    clearCache() {
      for (const cache of [tokens, logins, loginsById]) cache.clear();
    },
  };
}
