/** Entry point of a child process of `bulkhead tokens`. It may access the database only. */
import { formatTable } from "../../lib/text/table.ts";
import {
  applyTokenPolicy,
  getTokenPolicyError,
  type TokenPolicy,
} from "../../protocol/access/token_policy.ts";
import { COMMAND_ACTOR } from "../../protocol/events.ts";
import { AccountError, throwIfInvalid } from "../../protocol/http/account_errors.ts";
import type { TokenRequest } from "../../protocol/http/account_rules.ts";
import {
  createToken,
  listAllTokens,
  listTokens,
  MAX_TOKENS,
  type OwnedToken,
  revokeCredential,
} from "../../storage/accounts/credentials.ts";
import type { Database } from "../../storage/database.ts";
import { formatDate, requireUser } from "./accounts.ts";
import { serveStorageTask } from "./serve_task.ts";

export type TokensRequest =
  | { action: "create"; user: string; token: TokenRequest }
  | { action: "list"; user?: string }
  | { action: "revoke"; idOrToken: string };

const ID_OR_TOKEN = /^([\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|bh_token_[\da-f]{64})$/;

async function printNewToken(
  db: Database,
  policy: TokenPolicy,
  name: string,
  token: TokenRequest,
): Promise<void> {
  const user = await requireUser(db, name);
  if (user.disabled) throw new Error(`${user.username} is disabled. Run "bulkhead users enable" first.`);
  const request = { ...token, expiresInDays: token.expiresInDays ?? policy.maxDays ?? null };
  throwIfInvalid(getTokenPolicyError(policy, user, request));
  const created = await createToken(db, user.id, request, COMMAND_ACTOR);
  if (!created) throw new AccountError("too_many_tokens", MAX_TOKENS);
  console.log(created.token);
}

async function listUserTokens(db: Database, name: string): Promise<OwnedToken[]> {
  const user = await requireUser(db, name);
  return (await listTokens(db, user.id)).map((token) => ({ ...token, user }));
}

async function printTokens(db: Database, policy: TokenPolicy, name: string | undefined): Promise<void> {
  const tokens = name === undefined ? await listAllTokens(db) : await listUserTokens(db, name);
  const rows = tokens.map((token) => applyTokenPolicy(policy, token.user, token)).map((token) => [
    token.id,
    token.user.username,
    formatDate(token.created_at),
    formatDate(token.expires_at),
    token.pre_approved ? "yes" : "no",
    token.name,
  ]);
  console.log(formatTable([["ID", "USER", "CREATED", "EXPIRES", "PRE-APPROVED", "NAME"], ...rows]));
}

await serveStorageTask<TokensRequest & { policy: TokenPolicy }>(async (db, request) => {
  if (request.action === "create") {
    return await printNewToken(db, request.policy, request.user, request.token);
  }
  if (request.action === "list") return await printTokens(db, request.policy, request.user);
  if (!ID_OR_TOKEN.test(request.idOrToken)) {
    throw new Error('There is no such token. "bulkhead tokens list" shows the ids.');
  }
  const isRevoked = await revokeCredential(db, "token", request.idOrToken, COMMAND_ACTOR);
  console.log(
    isRevoked
      ? "The token is revoked."
      : "Nothing changed: that token was already revoked, or never existed.",
  );
});
