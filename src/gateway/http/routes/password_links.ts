/** The routes behind an invitation or a reset link. The secret is in the body, so that no log contains it. */
import type { Hono } from "hono";
import * as z from "zod";
import { throwIfInvalid } from "../../../protocol/http/account_errors.ts";
import { getPasswordError } from "../../../protocol/http/account_rules.ts";
import { getLinkUser, redeemLink } from "../../../storage/accounts/password_links.ts";
import { hashPassword } from "../../../storage/accounts/passwords.ts";
import { getRequestActor } from "../../accounts/event_actor.ts";
import { FORM_STRING, readForm } from "../../accounts/form.ts";
import { requirePasswordLogin, startPasswordLogin } from "../../accounts/password_login.ts";
import type { AuthServices } from "../../accounts/types.ts";
import type { OpenEnv } from "../env.ts";
import { createJsonResponse } from "../responses.ts";

const LINK_FORM = z.object({ token: FORM_STRING });
const PASSWORD_FORM = LINK_FORM.extend({ password: FORM_STRING });

export function addPasswordLinkRoutes(open: Hono<OpenEnv>, services: AuthServices): void {
  const { db, bodyReader, hashQueue } = services;

  open.post("/api/auth/link/check", async (c) => {
    requirePasswordLogin(services);
    const { token } = await readForm(bodyReader, c.req.raw, LINK_FORM);
    return createJsonResponse({ username: (await getLinkUser(db, token)).username });
  });

  open.post("/api/auth/link", async (c) => {
    requirePasswordLogin(services);
    const { token, password } = await readForm(bodyReader, c.req.raw, PASSWORD_FORM);
    const user = await getLinkUser(db, token);
    throwIfInvalid(getPasswordError(password));
    const passwordHash = await hashQueue(() => hashPassword(password));
    return await startPasswordLogin(
      services,
      await redeemLink(db, user, token, passwordHash, getRequestActor(c.env)),
      c,
    );
  });
}
