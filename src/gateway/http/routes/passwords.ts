/** Signing in with a password, and changing it. */
import type { Context, Hono } from "hono";
import { getSignedCookie } from "hono/cookie";
import * as z from "zod";
import { AccountError, throwIfInvalid } from "../../../protocol/http/account_errors.ts";
import {
  getPasswordError,
  getUsernameError,
  normalizeUsername,
} from "../../../protocol/http/account_rules.ts";
import type { Bucket } from "../../../storage/accounts/attempts.ts";
import { hashPassword, verifyPassword } from "../../../storage/accounts/passwords.ts";
import { setPassword } from "../../../storage/accounts/user_changes.ts";
import { findUser, type User } from "../../../storage/accounts/users.ts";
import { createClientAddressResolver } from "../edge/client_address.ts";
import type { ApiEnv, OpenEnv } from "../env.ts";
import { createJsonResponse } from "../responses.ts";
import { getScopedCookieName } from "../../accounts/cookies.ts";
import { getRequestActor } from "../../accounts/event_actor.ts";
import { FORM_STRING, KEEP_TOKENS, readForm } from "../../accounts/form.ts";
import type { AuthServices } from "../../accounts/types.ts";
import {
  DEVICE_COOKIE,
  getDevicePrefix,
  LOGIN_PATH,
  requirePasswordLogin,
  startPasswordLogin,
} from "../../accounts/password_login.ts";
import {
  getAccountKey,
  getAnonymousRateLimitBuckets,
  getKnownDeviceRateLimitBuckets,
  runRateLimited,
} from "../../accounts/rate_limit.ts";

const LOGIN_FORM = z.object({ username: FORM_STRING.trim(), password: FORM_STRING });
const PASSWORD_CHANGE_FORM = z.object({
  current_password: FORM_STRING,
  new_password: FORM_STRING,
  keep_tokens: KEEP_TOKENS,
});

export function addPasswordRoutes(open: Hono<OpenEnv>, api: Hono<ApiEnv>, services: AuthServices): void {
  const { db, config, log, events, auth, bodyReader, hashQueue, cookieKey } = services;
  const getClientAddress = createClientAddressResolver(config.server.trustedProxies);

  /** A disabled or unknown user costs the same work and the same attempt as a wrong password. */
  function verifyUserPassword(user: User | undefined, password: string, buckets: Bucket[]): Promise<boolean> {
    const hash = user?.disabled ? null : user?.passwordHash;
    return runRateLimited(db, buckets, () => hashQueue(() => verifyPassword(password, hash)));
  }

  async function getRateLimitBuckets(
    c: Context<OpenEnv>,
    username: string,
    user: User | undefined,
  ): Promise<Bucket[]> {
    const device =
      await getSignedCookie(c, cookieKey, getScopedCookieName(config.server, c.req.raw, DEVICE_COOKIE)) ||
      await getSignedCookie(c, cookieKey, DEVICE_COOKIE);
    if (user && device && device.startsWith(getDevicePrefix(user))) {
      return getKnownDeviceRateLimitBuckets(getAccountKey(device, user));
    }
    return getAnonymousRateLimitBuckets(
      getAccountKey(normalizeUsername(username), user),
      getClientAddress(c.req.raw, c.env.info),
      user?.passwordChangedAt,
    );
  }

  open.post(LOGIN_PATH, async (c) => {
    requirePasswordLogin(services);
    const { username, password } = await readForm(bodyReader, c.req.raw, LOGIN_FORM);
    const user = getUsernameError(username) ? undefined : await findUser(db, username);
    if (!await verifyUserPassword(user, password, await getRateLimitBuckets(c, username, user))) {
      // An unknown name is not recorded, because it may be a mistyped password.
      events.emit({
        ...getRequestActor(c.env),
        type: "login",
        target: user?.username,
        outcome: "denied",
        detail: "password",
      });
      throw new AccountError("invalid_login");
    }
    return await startPasswordLogin(services, user, c);
  });

  api.post("/api/auth/password", async ({ env, req }) => {
    const { caller, requestId } = env;
    requirePasswordLogin(services);
    const form = await readForm(bodyReader, req.raw, PASSWORD_CHANGE_FORM);
    throwIfInvalid(getPasswordError(form.new_password));
    const user = await findUser(db, caller.username);
    if (!user?.passwordHash) throw new AccountError("no_password");
    const changed = await verifyUserPassword(
      user,
      form.current_password,
      getKnownDeviceRateLimitBuckets(getAccountKey(user.id, user)),
    ) &&
      await setPassword(
        db,
        user,
        await hashQueue(() => hashPassword(form.new_password)),
        { keepTokens: form.keep_tokens, keptCredentialId: caller.loginId ?? caller.tokenId },
        getRequestActor(env),
      );
    if (!changed) throw new AccountError("wrong_password");
    auth.clearCache();
    log.info("password changed", { request_id: requestId, user_id: user.id });
    return createJsonResponse({ ok: true });
  });
}
