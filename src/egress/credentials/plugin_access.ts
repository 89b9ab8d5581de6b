import type { Clock } from "../../lib/async/clock.ts";
import { createExpiringCache } from "../../lib/async/expiring_cache.ts";
import type { EgressGatewayApi } from "../../protocol/ipc/egress.ts";
import type { CredentialLookup, CredentialSource } from "../credential_source.ts";

/** Bounds how long a credential is still sent after its user has lost access. */
const CACHE_MS = 2000;
const DENIED: CredentialLookup = { ok: false, reason: "The user has no access to this plugin." };
const UNKNOWN: CredentialLookup = {
  ok: false,
  reason: "The user's access cannot be checked.",
  isTemporary: true,
};

type Decision = { refusal?: CredentialLookup; expiresAt: number | null };

/**
 * Wraps `source`, so that a plugin gets no credential of a user who may not use it. Its middleware still runs for
 * that user, who can neither see the connection nor disconnect it.
 */
export function requirePluginAccess(
  source: CredentialSource,
  gateway: Pick<EgressGatewayApi, "isMiddlewareOnly">,
  clock: Clock,
): CredentialSource {
  const decisions = createExpiringCache<Decision>(
    (key) => {
      const [plugin = "", userId = ""] = key.split("\0");
      return gateway.isMiddlewareOnly(plugin, userId).then(
        (isDenied) => isDenied ? { refusal: DENIED, expiresAt: 0 } : { expiresAt: null },
        () => ({ refusal: UNKNOWN, expiresAt: 0 }),
      );
    },
    CACHE_MS,
    clock,
  );
  return {
    getCredential(connection, grant, origin) {
      const getLookup = ({ refusal }: Partial<Decision> = {}) =>
        refusal ?? source.getCredential(connection, grant, origin);
      if (connection.scope === "shared" || !grant.userId) return getLookup();
      const decision = decisions.get(`${grant.plugin}\0${grant.userId}`);
      return decision instanceof Promise ? decision.then(getLookup) : getLookup(decision);
    },
  };
}
