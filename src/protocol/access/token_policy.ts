/** `auth.tokens`. It also limits the tokens that were created before it was set. */
import { DAY_MS } from "../../lib/units.ts";
import { AccountError } from "../http/account_errors.ts";
import type { TokenRequest } from "../http/account_rules.ts";
import type { TokenListing } from "../http/accounts.ts";
import type { UserActor } from "./types.ts";

export interface TokenPolicy {
  maxDays?: number;
  preApproved: "everyone" | "admins" | "nobody";
}

export function isPreApprovalAllowed({ preApproved }: TokenPolicy, user: UserActor): boolean {
  return preApproved === "everyone" || preApproved === "admins" && user.isAdmin;
}

/** Times are Unix milliseconds, and `null` is never. */
export function limitTokenExpiry(
  { maxDays }: TokenPolicy,
  createdAt: number,
  expiresAt: number | null,
): number | null {
  return maxDays === undefined ? expiresAt : Math.min(expiresAt ?? Infinity, createdAt + maxDays * DAY_MS);
}

export function getTokenPolicyError(
  policy: TokenPolicy,
  user: UserActor,
  request: TokenRequest,
): AccountError | undefined {
  if (policy.maxDays !== undefined && (request.expiresInDays ?? Infinity) > policy.maxDays) {
    return new AccountError("invalid_token_expiry", policy.maxDays);
  }
  if (request.preApproved && !isPreApprovalAllowed(policy, user)) {
    return new AccountError("pre_approval_refused");
  }
}

/** Returns `token` with the expiry and pre-approval that are in force. */
export function applyTokenPolicy<Token extends TokenListing>(
  policy: TokenPolicy,
  user: UserActor,
  token: Token,
): Token {
  const storedExpiry = token.expires_at === null ? null : Date.parse(token.expires_at);
  const expiresAt = limitTokenExpiry(policy, Date.parse(token.created_at), storedExpiry);
  return {
    ...token,
    expires_at: expiresAt === null ? null : new Date(expiresAt).toISOString(),
    pre_approved: token.pre_approved && isPreApprovalAllowed(policy, user),
  };
}
