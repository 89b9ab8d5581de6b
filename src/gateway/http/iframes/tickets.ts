/** A sandboxed iframe sends no cookies, so a signed path segment authorizes its requests for a plugin's files. */
import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";

/** The payload of a ticket. The plugin can read it, so it contains no credential. */
export interface Claims {
  loginId: string;
  /** The gateway's URL as that login's browser reaches it. */
  base: string;
}

/** Included in the signature but not in the payload, which keeps tickets short. */
export interface Scope {
  namespace: string;
  revision: string;
}

function signPayload(key: Uint8Array, { namespace, revision }: Scope, payload: string): string {
  return `${payload}.${
    createHmac("sha256", key).update(`${namespace}/${revision}/${payload}`).digest("base64url")
  }`;
}

export function issueTicket(key: Uint8Array, scope: Scope, { loginId, base }: Claims): string {
  return signPayload(key, scope, Buffer.from(JSON.stringify([loginId, base])).toString("base64url"));
}

/** The claims of a ticket that was issued for this scope, or `undefined`. */
export function readTicket(key: Uint8Array, scope: Scope, ticket: string): Claims | undefined {
  const [payload = ""] = ticket.split(".", 1);
  const actual = Buffer.from(ticket);
  const expected = Buffer.from(signPayload(key, scope, payload));
  if (actual.length !== expected.length || !timingSafeEqual(actual, expected)) return undefined;
  const [loginId, base] = JSON.parse(Buffer.from(payload, "base64url").toString());
  return { loginId, base };
}
