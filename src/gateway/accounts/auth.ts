/** Sets up authentication. All state is in the database or in signed cookies, so any replica serves any request. */
import { LOCAL_USER } from "../../protocol/http/account_rules.ts";
import { findOrCreateLocalUser } from "../../storage/accounts/users.ts";
import type { Services } from "../services.ts";
import { type Authenticator, createAuthenticator, toCaller } from "./authenticator.ts";
import { prepareFirstAdmin } from "./first_admin.ts";
import { createLookupCache } from "./lookup_cache.ts";

interface Auth extends Authenticator {
  /** The secret of the link that creates the first admin, if no admin exists. */
  setupToken?: string;
}

export async function createAuth(services: Services): Promise<Auth> {
  const { db, config: { terminal } } = services;
  if (!terminal) {
    return { ...createAuthenticator(db, services.config), setupToken: await prepareFirstAdmin(services) };
  }
  // Only the terminal's user can open its socket, so every request is authenticated as that user.
  const callers = createLookupCache(async () => ({
    caller: toCaller(await findOrCreateLocalUser(db), terminal.preApproved),
    expiresAt: null,
  }));
  await callers.get(LOCAL_USER);
  return {
    authenticate() {
      const cached = callers.get(LOCAL_USER);
      return cached instanceof Promise ? cached.then((loaded) => loaded?.caller) : cached.caller;
    },
    findLoginPrincipal: () => Promise.resolve(undefined),
    clearCache() {},
  };
}
