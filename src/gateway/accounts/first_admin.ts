import { getPasswordError } from "../../protocol/http/account_rules.ts";
import { hashPassword } from "../../storage/accounts/passwords.ts";
import { createSetupLink } from "../../storage/accounts/setup_links.ts";
import { createUser, hasAdmin } from "../../storage/accounts/users.ts";
import type { Services } from "../services.ts";

/** If no admin exists, creates one from `firstAdminPassword`, or returns the token of a new set-up link. */
export async function prepareFirstAdmin({ db, config, log }: Services): Promise<string | undefined> {
  if (await hasAdmin(db)) return;
  const { firstAdminPassword: password, passwordLogin } = config.auth;
  if (password !== undefined) {
    const passwordError = getPasswordError(password);
    if (passwordError) throw new Error(`The first admin's password cannot be used. ${passwordError.message}`);
    await createUser(db, { username: "admin", isAdmin: true, passwordHash: await hashPassword(password) });
    // The admin may have been created by another replica.
    if (await hasAdmin(db)) return;
    log.warn('the first admin was not created: an ordinary account has the name "admin"');
  }
  return passwordLogin ? await createSetupLink(db) : undefined;
}
