/** The admins' routes for accounts. `applyRouteDecisions` has refused every other caller. */
import type { Context, Hono } from "hono";
import * as z from "zod";
import { listRuleRoles } from "../../../protocol/access/policy.ts";
import { applyTokenPolicy } from "../../../protocol/access/token_policy.ts";
import { AccountError, throwIfInvalid } from "../../../protocol/http/account_errors.ts";
import { getUsernameError } from "../../../protocol/http/account_rules.ts";
import {
  type CreatedLink,
  PASSWORD_LINK_PATH,
  type UserListing,
  type UsersListing,
} from "../../../protocol/http/accounts.ts";
import type { LauncherApi } from "../../../protocol/ipc/control.ts";
import { listTokens, revokeCredential } from "../../../storage/accounts/credentials.ts";
import { allowIdentity, listBlockedIdentities } from "../../../storage/accounts/identities.ts";
import { inviteUser, type PasswordLink, resetPassword } from "../../../storage/accounts/password_links.ts";
import { changeRoles } from "../../../storage/accounts/roles.ts";
import { removeUser, setDisabled } from "../../../storage/accounts/user_changes.ts";
import { findUser, getSignInMethod, listUsers, type User } from "../../../storage/accounts/users.ts";
import { getRequestActor } from "../../accounts/event_actor.ts";
import { FORM_STRING, KEEP_TOKENS, readForm, requireLogin } from "../../accounts/form.ts";
import { requirePasswordLogin } from "../../accounts/password_login.ts";
import type { AuthServices } from "../../accounts/types.ts";
import { getBaseUrl } from "../edge/site.ts";
import type { ApiEnv } from "../env.ts";
import { createJsonResponse } from "../responses.ts";

const USERS_PATH = "/api/admin/users";
const INVALID_ROLES = "Roles must be a list of strings.";
const ROLE_LIST = z.array(z.string(INVALID_ROLES), INVALID_ROLES).default([]);
const INVITATION_FORM = z.object({ username: FORM_STRING.trim(), roles: ROLE_LIST });
const ROLES_FORM = z.strictObject({ grant: ROLE_LIST, revoke: ROLE_LIST }, 'Send only "grant" and "revoke".');
const STATE_FORM = z.object({ disabled: z.boolean('"disabled" must be true or false.') });
const RESET_FORM = z.object({ keep_tokens: KEEP_TOKENS });

const formatTime = (time: number) => new Date(time).toISOString();

function toUserListing(user: User): UserListing {
  return {
    user_id: user.id,
    username: user.username,
    is_admin: user.isAdmin,
    granted_roles: user.grantedRoles,
    provider_roles: user.providerRoles,
    disabled: user.disabled,
    sign_in: getSignInMethod(user),
    signed_in_at: user.signedInAt === null ? null : formatTime(user.signedInAt),
  };
}

export function addAdminUserRoutes(api: Hono<ApiEnv>, services: AuthServices, launcher: LauncherApi): void {
  const { db, config, registry, auth, bodyReader } = services;

  async function getUser({ req }: Context<ApiEnv>): Promise<User> {
    const name = req.param("name")!;
    const user = getUsernameError(name) ? undefined : await findUser(db, name);
    if (!user) throw new AccountError("user_not_found");
    return user;
  }

  /** Clears the cache, so that the change applies at once on this replica. */
  function completeChange(body: object = { ok: true }): Response {
    auth.clearCache();
    return createJsonResponse(body);
  }

  function toCreatedLink({ req }: Context<ApiEnv>, { secret, expiresAt }: PasswordLink): CreatedLink {
    const base = getBaseUrl(config.server, req.raw);
    return { url: `${base}${PASSWORD_LINK_PATH}#token=${secret}`, expires_at: formatTime(expiresAt) };
  }

  api.get(USERS_PATH, async () => {
    const [users, blocked] = await Promise.all([listUsers(db), listBlockedIdentities(db)]);
    return createJsonResponse(
      {
        items: users.map(toUserListing),
        removed: blocked.map(({ id, username, removed_at }) => ({
          user_id: id,
          username,
          removed_at: formatTime(removed_at),
        })),
        roles: listRuleRoles(registry.catalog),
        password_login: config.auth.passwordLogin,
      } satisfies UsersListing,
    );
  });

  api.post(USERS_PATH, async (c) => {
    requireLogin(c.env.caller);
    requirePasswordLogin(services);
    const { username, roles } = await readForm(bodyReader, c.req.raw, INVITATION_FORM);
    throwIfInvalid(getUsernameError(username));
    return createJsonResponse(
      toCreatedLink(c, await inviteUser(db, username, [...new Set(roles)], getRequestActor(c.env))),
    );
  });

  api.patch(`${USERS_PATH}/:name`, async (c) => {
    const { disabled } = await readForm(bodyReader, c.req.raw, STATE_FORM);
    const user = await getUser(c);
    await setDisabled(db, user, disabled, getRequestActor(c.env));
    return completeChange(toUserListing({ ...user, disabled }));
  });

  api.delete(`${USERS_PATH}/:name`, async (c) => {
    const user = await getUser(c);
    await removeUser(db, user, getRequestActor(c.env));
    const response = completeChange();
    await launcher.removeUserDirectories(user.id);
    return response;
  });

  api.post(`${USERS_PATH}/:name/roles`, async (c) => {
    const change = await readForm(bodyReader, c.req.raw, ROLES_FORM);
    return completeChange(
      toUserListing(await changeRoles(db, (await getUser(c)).id, change, getRequestActor(c.env))),
    );
  });

  api.post(`${USERS_PATH}/:name/reset`, async (c) => {
    requireLogin(c.env.caller);
    requirePasswordLogin(services);
    const form = await readForm(bodyReader, c.req.raw, RESET_FORM);
    return completeChange(
      toCreatedLink(c, await resetPassword(db, await getUser(c), form.keep_tokens, getRequestActor(c.env))),
    );
  });

  api.get(`${USERS_PATH}/:name/tokens`, async (c) => {
    const user = await getUser(c);
    const tokens = await listTokens(db, user.id);
    return createJsonResponse(tokens.map((token) => applyTokenPolicy(config.auth.tokens, user, token)));
  });

  api.delete(`${USERS_PATH}/:name/tokens/:id{[0-9a-f-]+}`, async (c) => {
    await revokeCredential(db, "token", c.req.param("id")!, getRequestActor(c.env), (await getUser(c)).id);
    return completeChange();
  });

  api.delete("/api/admin/removed-users/:id", async (c) => {
    const blocked = (await listBlockedIdentities(db)).find(({ id }) => id === c.req.param("id"));
    if (blocked) await allowIdentity(db, blocked, getRequestActor(c.env));
    return createJsonResponse({ ok: true });
  });
}
