/** A user's own API tokens. */
import type { Hono } from "hono";
import * as z from "zod";
import {
  applyTokenPolicy,
  getTokenPolicyError,
  isPreApprovalAllowed,
} from "../../../protocol/access/token_policy.ts";
import { AccountError, throwIfInvalid } from "../../../protocol/http/account_errors.ts";
import { getTokenRequestError } from "../../../protocol/http/account_rules.ts";
import type { TokenPolicyListing } from "../../../protocol/http/accounts.ts";
import {
  createToken,
  findCredential,
  listTokens,
  MAX_TOKENS,
  revokeCredential,
} from "../../../storage/accounts/credentials.ts";
import type { ApiEnv } from "../env.ts";
import { createJsonResponse, createUnauthorizedError } from "../responses.ts";
import { getRequestActor } from "../../accounts/event_actor.ts";
import { readForm, requireLogin } from "../../accounts/form.ts";
import type { AuthServices } from "../../accounts/types.ts";

const INVALID_TOKEN_FORM =
  'Send "name" (a string), "expires_in_days" (a number, or null for never) and optionally "pre_approved" (a boolean).';
const TOKEN_FORM = z.object({
  name: z.string(INVALID_TOKEN_FORM),
  // No default, so that a misspelt key cannot create a token that never expires.
  expires_in_days: z.number(INVALID_TOKEN_FORM).nullable(),
  pre_approved: z.boolean(INVALID_TOKEN_FORM).default(false),
}).transform((form) => ({
  name: form.name,
  expiresInDays: form.expires_in_days,
  preApproved: form.pre_approved,
}));

export function addTokenRoutes(api: Hono<ApiEnv>, { db, config, auth, bodyReader }: AuthServices): void {
  const policy = config.auth.tokens;

  api.get("/api/auth/token-policy", ({ env: { caller } }) =>
    createJsonResponse(
      {
        max_days: policy.maxDays ?? null,
        pre_approved: isPreApprovalAllowed(policy, caller.principal),
      } satisfies TokenPolicyListing,
    ));

  api.get("/api/auth/tokens", async ({ env: { caller: { principal } } }) => {
    const tokens = await listTokens(db, principal.userId);
    return createJsonResponse(tokens.map((token) => applyTokenPolicy(policy, principal, token)));
  });

  api.post("/api/auth/tokens", async ({ env, req }) => {
    const loginId = requireLogin(env.caller);
    const { principal } = env.caller;
    const request = await readForm(bodyReader, req.raw, TOKEN_FORM);
    throwIfInvalid(getTokenRequestError(request) ?? getTokenPolicyError(policy, principal, request));
    const created = await createToken(db, principal.userId, request, getRequestActor(env), loginId);
    if (created) return createJsonResponse(created);
    if (!await findCredential(db, "login", { id: loginId })) throw createUnauthorizedError();
    throw new AccountError("too_many_tokens", MAX_TOKENS);
  });

  // Idempotent: afterwards the caller has no token with this id, whether or not they had one.
  api.delete("/api/auth/tokens/:id{[0-9a-f-]+}", async ({ env, req }) => {
    if (
      await revokeCredential(db, "token", req.param("id"), getRequestActor(env), env.caller.principal.userId)
    ) auth.clearCache();
    return createJsonResponse({ ok: true });
  });
}
