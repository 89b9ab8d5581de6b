import type { Database } from "../../storage/database.ts";
import { ACCESS_TOKEN_PREFIX, findGrantUser } from "../../storage/oauth/grants.ts";
import { type Authenticator, toCaller } from "../accounts/authenticator.ts";
import { createLookupCache } from "../accounts/lookup_cache.ts";

const BEARER_ACCESS_TOKEN = new RegExp(`^bearer +(${ACCESS_TOKEN_PREFIX}[\\da-f]{64})$`, "i");

/** Extends `auth` to accept OAuth access tokens where only a token is accepted, which is `/mcp`. */
export function withAccessTokens<Auth extends Authenticator>(auth: Auth, db: Database): Auth {
  const callers = createLookupCache(async (accessToken) => {
    const found = await findGrantUser(db, { accessToken }, Date.now());
    return found && { ...toCaller(found.user, false), grant: found.grant, expiresAt: found.expiresAt };
  });
  const overrides: Pick<Authenticator, "authenticate" | "clearCache"> = {
    authenticate(request, accepted) {
      const token = accepted === "token" &&
        BEARER_ACCESS_TOKEN.exec(request.headers.get("authorization") ?? "")?.[1];
      return token ? callers.get(token) : auth.authenticate(request, accepted);
    },
    clearCache() {
      callers.clear();
      auth.clearCache();
    },
  };
  return { ...auth, ...overrides };
}
