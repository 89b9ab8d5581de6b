/**
 * Issues a grant's tokens. A refresh token is `FAMILY.SECRET`. The family finds the grant for all its past tokens, so
 * reuse is detected without a row for each.
 */
import { createHmac, randomBytes } from "node:crypto";
import { generateSecret, hashSecret } from "../../storage/accounts/secrets.ts";
import type { Database } from "../../storage/database.ts";
import {
  ACCESS_TOKEN_PREFIX,
  findGrant,
  type GrantRow,
  type GrantTokens,
  replaceTokens,
} from "../../storage/oauth/grants.ts";

export interface IssuedTokens extends GrantTokens {
  accessExpiresAt: number;
}

interface IssueTimes {
  now: number;
  /** The grant's absolute expiry. */
  deadline: number;
}

/**
 * For this long, the token that was just replaced gets the same response again. Clients refresh from several
 * requests at once, and retry when a response is lost.
 */
export const RETRY_WINDOW_MS = 10_000;

export const getTokenFamily = (refreshToken: string) => refreshToken.split(".", 1)[0]!;

/** A function of the previous token and a stored salt, so a retry gets the same tokens although none is stored. */
function deriveTokens(previousToken: string, salt = randomBytes(32).toString("hex")): GrantTokens {
  const deriveSecret = (label: string) =>
    createHmac("sha256", previousToken).update(label + salt).digest("hex");
  const family = getTokenFamily(previousToken);
  return {
    family,
    salt,
    refreshToken: `${family}.${deriveSecret("refresh")}`,
    accessToken: ACCESS_TOKEN_PREFIX + deriveSecret("access"),
  };
}

async function issueTokens(db: Database, grant: GrantRow, previousToken: string, times: IssueTimes) {
  const tokens = deriveTokens(previousToken);
  const updated = await replaceTokens(db, grant, tokens, times);
  return updated && { ...tokens, accessExpiresAt: updated.access_expires_at! };
}

/** Resolves to `undefined` if the grant's code was already redeemed. */
export async function redeemCode(
  db: Database,
  grant: GrantRow,
  times: IssueTimes,
): Promise<IssuedTokens | undefined> {
  if (grant.refresh_hash !== null) return;
  return await issueTokens(db, grant, `${generateSecret("refresh")}.${generateSecret("refresh")}`, times);
}

/** Resolves to `undefined` if `refreshToken` was already replaced and this is not a retry. */
export async function rotateTokens(
  db: Database,
  grant: GrantRow,
  refreshToken: string,
  times: IssueTimes,
): Promise<IssuedTokens | undefined> {
  const issued = grant.refresh_hash === hashSecret(refreshToken) &&
    await issueTokens(db, grant, refreshToken, times);
  if (issued) return issued;
  const current = await findGrant(db, "family", getTokenFamily(refreshToken), times.now);
  if (!current || times.now - current.refreshed_at > RETRY_WINDOW_MS) return;
  const tokens = deriveTokens(refreshToken, current.rotation_salt!);
  if (hashSecret(tokens.refreshToken) !== current.refresh_hash) return;
  return { ...tokens, accessExpiresAt: current.access_expires_at! };
}
