import { limitTokenExpiry } from "../../../protocol/access/token_policy.ts";
import type { Principal } from "../../../sdk/types/plugin_api.ts";
import { findCredential } from "../../../storage/accounts/credentials.ts";
import { findGrantUser } from "../../../storage/oauth/grants.ts";
import { toCaller } from "../../accounts/authenticator.ts";
import type { Caller } from "../env.ts";
import type { McpServices } from "./types.ts";

/**
 * For a response that outlasts its authentication. Resolves to `undefined` once the caller's token or grant has
 * ended. A grant's access token may be replaced meanwhile.
 */
export async function findCurrentPrincipal(
  { db, config }: McpServices,
  caller: Caller,
): Promise<Principal | undefined> {
  if (caller.grant) {
    const found = await findGrantUser(db, { id: caller.grant.id }, Date.now());
    return found && toCaller(found.user, false).principal;
  }
  if (!caller.tokenId) return caller.principal;
  const token = await findCredential(db, "token", { id: caller.tokenId });
  const isValid = token &&
    (limitTokenExpiry(config.auth.tokens, token.createdAt, null) ?? Infinity) > Date.now();
  return isValid ? toCaller(token.user, false).principal : undefined;
}
