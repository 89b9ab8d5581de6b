import { isPreApprovalAllowed, type TokenPolicy } from "../../protocol/access/token_policy.ts";
import type { Caller } from "../http/env.ts";

/**
 * An API token that can answer an approval request is as powerful as a pre-approved one, so `policy` limits both. A
 * login and an OAuth grant are not API tokens.
 */
export function canApproveCalls(policy: TokenPolicy, { tokenId, principal }: Caller): boolean {
  return tokenId === undefined || isPreApprovalAllowed(policy, principal);
}
