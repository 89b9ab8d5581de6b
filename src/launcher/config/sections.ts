/** The keys of config.yaml, other than `plugins`. */
import * as z from "zod";
import { isObject } from "../../lib/json/parse.ts";
import { isSecureUrl } from "../../lib/loopback.ts";
import { findClosestName } from "../../lib/text/suggest.ts";
import { ADMIN_ROLE } from "../../protocol/access/policy.ts";
import { MAX_TOKEN_DAYS } from "../../protocol/http/account_rules.ts";
import { parseAddress, parsePostgresTargets } from "../policy/addresses.ts";
import { rejectEmptyKeys, roleRuleSchema } from "./access.ts";
import * as v from "./values.ts";

export function parseHttpUrl(text: string): URL | undefined {
  const url = URL.parse(text);
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.hash
    ? url
    : undefined;
}

export const baseUrlSchema = v.createParsedSchema(
  "an http:// or https:// URL with no credentials or query",
  (text) => {
    const url = parseHttpUrl(text);
    return url?.search === "" && url.origin + url.pathname.replace(/\/+$/, "");
  },
);

export const originSchema = v.createParsedSchema(
  "an exact origin, such as https://app.example.com",
  (text) => {
    const url = parseHttpUrl(text);
    return url?.href === `${url?.origin}/` && !url.host.includes("*") && url.origin;
  },
);

/** An IPv6 address is given without brackets, as `Deno.serve` takes it. */
export const hostSchema = v.createParsedSchema("a host name or an IP address, with no port", (text) => {
  const hostname = text.replace(/^\[(.*)\]$/, "$1");
  return !hostname.includes("*") && parseAddress(hostname.includes(":") ? `[${hostname}]` : hostname) &&
    hostname;
});

const proxySchema = v.createParsedSchema("an IP address or a CIDR range", (text) => {
  const [, address = "", bits = 0] = /^([\da-f.:]+)(?:\/(\d+))?$/i.exec(text) ?? [];
  const isV6 = address.includes(":");
  const isValid = isV6
    ? parseAddress(`[${address}]`)
    : /^[\d.]+$/.test(address) && parseAddress(address)?.host === address;
  return isValid && Number(bits) <= (isV6 ? 128 : 32) && text;
});

export const portSchema = v.createNumberSchema(0, 65_535);
export const trustSchema = v.createEnumSchema("ask", "always", "never");

export const serverSchema = v.createSectionSchema({
  host: hostSchema.default("127.0.0.1"),
  port: portSchema.default(8000),
  publicUrl: baseUrlSchema.optional(),
  corsOrigins: v.createListSchema(originSchema),
  trustedProxies: v.createListSchema(proxySchema),
  metricsToken: v.secretSchema.optional(),
});

export const tokenPolicySchema = v.createSectionSchema({
  maxDays: v.createNumberSchema(1, MAX_TOKEN_DAYS).optional(),
  preApproved: v.createEnumSchema("everyone", "admins", "nobody").default("everyone"),
});

export const authSchema = v.createSectionSchema({
  tokens: tokenPolicySchema,
  passwordLogin: v.booleanSchema.default(true),
  oidc: v.createSectionSchema({
    // Kept as written: it is compared with the provider's own, including any trailing slash.
    issuer: v.createParsedSchema("an https:// URL, or an http:// URL on loopback", (text) => {
      const url = parseHttpUrl(text);
      return url && isSecureUrl(url) ? text : undefined;
    }),
    // Public by design, although some providers call it a key.
    clientId: v.interpolatedSchema.transform(({ value }) => value),
    clientSecret: v.secretSchema.optional(),
    rolesClaim: v.textSchema.optional(),
    adminRole: v.textSchema.optional(),
    scopes: v.createListSchema(v.textSchema).unwrap().default(["openid", "profile", "email"]),
    extraHosts: v.createListSchema(
      v.createParsedSchema("a host or host:port", (text) => parseAddress(text) && text),
    ),
  }).transform((oidc) => ({ ...oidc, adminRole: oidc.adminRole ?? (oidc.rolesClaim && ADMIN_ROLE) }))
    .optional(),
}).refine((auth) => auth.passwordLogin || auth.oidc, {
  path: ["password_login"],
  error: "is false and there is no auth.oidc, so nobody could sign in",
}).refine(({ oidc }) => !oidc?.adminRole || oidc.rolesClaim, {
  path: ["oidc", "admin_role"],
  error: "needs auth.oidc.roles_claim, the claim that lists a user's roles",
});

export const sandboxSchema = v.createSectionSchema({
  kernel: v.createEnumSchema("auto", "required", "off").default("auto"),
  // Its default depends on the machine.
  maxProcesses: v.createNumberSchema(1, 1_000_000).optional(),
});

export const userLimitsSchema = v.createSectionSchema({
  userStorageMb: v.createNumberSchema(1, 1_000_000_000).default(1024),
});

export const storageSchema = v.createSectionSchema({
  url: v.createParsedSchema(
    "a postgres://user:password@host:port/database URL, with special characters percent-encoded",
    // After an unencoded "/" in the password, its first part would be read as the port and appear in flags.
    (text) =>
      !/^[^/]*\/\/[^/?]*\/[^?]*@/.test(text) && parsePostgresTargets(text).addresses.every(parseAddress) &&
      text,
    v.secretSchema,
  ).optional(),
});

const agentSchema = z.preprocess(
  (raw, context) => {
    // Commenting out the last group must not give the agent all of them.
    if (isObject(raw) && raw.tool_groups === null) {
      v.addIssue(context, "is empty; write [] for no tools, or remove the key for all of them", [
        "tool_groups",
      ]);
    }
    return raw ?? {};
  },
  rejectEmptyKeys(
    ["access"],
    v.createSectionSchema({
      instructions: z.preprocess((raw) => raw === "" ? undefined : raw, v.textSchema.default("")),
      toolGroups: v.createListSchema(v.identifierSchema).unwrap().nullable().default(null),
      maxSteps: v.createNumberSchema(1, 10_000).default(50),
      model: v.textSchema.optional(),
      access: roleRuleSchema,
    }),
  ),
);

/** A misspelt `default` would define a second agent, and leave the default one with every tool. */
export const agentsSchema = v.mappingSchema.transform((agentsByName, context): unknown => {
  const misspeltName = Object.keys(agentsByName).find((name) =>
    name !== "default" &&
    (name.trim().toLowerCase() === "default" ||
      !("default" in agentsByName) && name.length > 4 && findClosestName(name, ["default"]))
  );
  if (misspeltName === undefined) return { default: {}, ...agentsByName };
  const message =
    `is not the default agent; did you mean "default"? A separate agent needs a more distinct name`;
  return v.addIssue(context, message, [misspeltName]);
}).pipe(z.record(z.string(), agentSchema));
