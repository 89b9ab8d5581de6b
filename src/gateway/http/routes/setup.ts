/** The routes that create the first admin. */
import type { Hono } from "hono";
import * as z from "zod";
import { AccountError, throwIfInvalid } from "../../../protocol/http/account_errors.ts";
import { getPasswordError, getUsernameError } from "../../../protocol/http/account_rules.ts";
import type { AuthStatus } from "../../../protocol/http/accounts.ts";
import { hashPassword } from "../../../storage/accounts/passwords.ts";
import { createFirstAdmin, isSetupLinkValid } from "../../../storage/accounts/setup_links.ts";
import { findUser, hasAdmin } from "../../../storage/accounts/users.ts";
import { getRequestActor } from "../../accounts/event_actor.ts";
import { FORM_STRING, readForm } from "../../accounts/form.ts";
import { requirePasswordLogin, startPasswordLogin } from "../../accounts/password_login.ts";
import type { AuthServices } from "../../accounts/types.ts";
import type { OpenEnv } from "../env.ts";
import { createJsonResponse } from "../responses.ts";

const SETUP_FORM = z.object({ token: FORM_STRING, username: FORM_STRING.trim(), password: FORM_STRING });

export function addSetupRoutes(open: Hono<OpenEnv>, services: AuthServices): void {
  const { db, config: { auth }, bodyReader, hashQueue } = services;

  open.get("/api/auth/status", async () => {
    const status: AuthStatus = {
      needs_setup: auth.passwordLogin && !await hasAdmin(db),
      password_login: auth.passwordLogin,
      oidc: auth.oidc !== undefined,
    };
    return createJsonResponse(status);
  });

  open.post("/api/auth/setup", async (c) => {
    requirePasswordLogin(services);
    const { token, username, password } = await readForm(bodyReader, c.req.raw, SETUP_FORM);
    if (!await isSetupLinkValid(db, token)) throw new AccountError("invalid_setup_link");
    throwIfInvalid(getUsernameError(username) ?? getPasswordError(password));
    const passwordHash = await hashQueue(() => hashPassword(password));
    const outcome = await createFirstAdmin(db, { username, passwordHash }, getRequestActor(c.env));
    if (outcome === "too_late") throw new AccountError("invalid_setup_link");
    if (outcome === "name_taken") throw new AccountError("username_taken");
    return await startPasswordLogin(services, await findUser(db, username), c);
  });
}
