/** Maps the identity provider's claims to an account. */
import { Buffer } from "node:buffer";
import { isObject, type JsonObject } from "../../../lib/json/parse.ts";
import { truncateCodePoints } from "../../../lib/text/length.ts";
import type { OidcConfig } from "../../../protocol/deployment.ts";
import type { EventActor } from "../../../protocol/events.ts";
import { AccountError } from "../../../protocol/http/account_errors.ts";
import { getUsernameError, MAX_USERNAME_LENGTH } from "../../../protocol/http/account_rules.ts";
import { createOidcUser, updateOidcUser } from "../../../storage/accounts/identities.ts";
import { hashSecret } from "../../../storage/accounts/secrets.ts";
import type { User } from "../../../storage/accounts/users.ts";
import type { Database } from "../../../storage/database.ts";

export type Claims = JsonObject & { iss: string; sub: string };

const SUFFIX_LENGTH = 8;

/** `name` is a claim (Auth0's are URLs, dots and all), or else a dotted path such as `realm_access.roles`. */
function getClaim(claims: JsonObject, name: string): unknown {
  const getOwnProperty = (value: unknown, key: string) =>
    isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return getOwnProperty(claims, name) ?? name.split(".").reduce(getOwnProperty, claims);
}

/** The claim is one role, a list of roles, or an object whose keys are roles, as Zitadel sends. */
export function readRoles(claims: JsonObject, rolesClaim: string | undefined): string[] {
  const value = rolesClaim === undefined ? [] : getClaim(claims, rolesClaim);
  if (isObject(value)) {
    return Object.keys(value).filter((role) => value[role] !== false && value[role] !== null);
  }
  return [...new Set([value].flat().filter((role) => typeof role === "string"))];
}

export function lacksRoles(claims: JsonObject, rolesClaim: string | undefined): boolean {
  return rolesClaim !== undefined && (getClaim(claims, rolesClaim) ?? null) === null;
}

export function readUsernameClaim({ preferred_username, email }: JsonObject): string | undefined {
  return [preferred_username, email].find((name): name is string => typeof name === "string" && name !== "");
}

/**
 * Adds the claims that the ID token lacks. Roles are read from each source separately, because both may contain a
 * prefix of `rolesClaim`.
 */
export function mergeUserInfo(claims: Claims, userInfo: JsonObject, rolesClaim: string | undefined): Claims {
  const presentClaims = Object.entries(claims).filter(([, value]) => value !== null && value !== "");
  const merged = { ...userInfo, ...Object.fromEntries(presentClaims), iss: claims.iss, sub: claims.sub };
  const source = [claims, userInfo].find((each) => !lacksRoles(each, rolesClaim));
  return rolesClaim === undefined || !source
    ? merged
    : { ...merged, [rolesClaim]: readRoles(source, rolesClaim) };
}

/** Returns `undefined` unless `token` is a JWT with a readable payload. */
function decodeJwtPayload(token: string): unknown {
  try {
    return JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
  } catch {
    return undefined;
  }
}

/**
 * Adds the roles of a JWT access token, where Keycloak puts them, if `claims` has none. Like the ID token, it came
 * directly from the token endpoint, whose TLS certificate authenticates it.
 */
export function mergeAccessTokenRoles(
  claims: Claims,
  accessToken: string,
  rolesClaim: string | undefined,
): Claims {
  if (rolesClaim === undefined || !lacksRoles(claims, rolesClaim)) return claims;
  const payload = decodeJwtPayload(accessToken);
  const isSameUser = isObject(payload) && payload.iss === claims.iss &&
    (payload.sub ?? claims.sub) === claims.sub;
  return isSameUser && !lacksRoles(payload, rolesClaim)
    ? { ...claims, [rolesClaim]: readRoles(payload, rolesClaim) }
    : claims;
}

/** Empty if the claim has no letter or digit. */
function sanitizeUsername(claim: unknown): string {
  if (typeof claim !== "string") return "";
  return claim.replace(/[^\p{L}\p{M}\p{N}._@+-]+/gu, "-").replace(/\p{DI}/gu, "").replace(
    /^[^\p{L}\p{N}]+/u,
    "",
  );
}

/** Valid usernames in order of preference. The later ones are fallbacks for a name that is taken. */
export function getUsernameCandidates(claims: JsonObject, identity: string): string[] {
  const name = sanitizeUsername(claims.preferred_username) || sanitizeUsername(claims.email) || "user";
  const suffix = hashSecret(identity).slice(0, SUFFIX_LENGTH);
  const randomName = `user-${crypto.randomUUID()}`;
  return [name, `${truncateCodePoints(name, MAX_USERNAME_LENGTH - SUFFIX_LENGTH - 1)}-${suffix}`, randomName]
    .filter((candidate) => !getUsernameError(candidate));
}

/**
 * Finds or creates the account, and refreshes its roles. Only the issuer and subject identify it: at many
 * providers a person chooses their own name and email address.
 */
export async function findOrCreateAccount(
  db: Database,
  config: OidcConfig,
  claims: Claims,
  actor: EventActor,
): Promise<User | undefined> {
  const oidcIdentity = JSON.stringify([claims.iss, claims.sub]);
  const roles = readRoles(claims, config.rolesClaim);
  const privileges = { roles, isAdmin: config.adminRole !== undefined && roles.includes(config.adminRole) };
  let user = await updateOidcUser(db, oidcIdentity, privileges, actor);
  for (const username of getUsernameCandidates(claims, oidcIdentity)) {
    if (user) break;
    if (await createOidcUser(db, username, oidcIdentity, actor) === "blocked") {
      throw new AccountError("account_removed");
    }
    user = await updateOidcUser(db, oidcIdentity, privileges, actor);
  }
  return user;
}
