/** Ends an open request whose credential has been withdrawn, since a stream can outlast any check at its start. */
import type { ServerResponse } from "node:http";
import type { Timer } from "../../lib/async/clock.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import type { ProxyContext } from "./types.ts";

const RECHECK_INTERVAL_MS = 1000;

interface CredentialUse {
  connection: ConnectionConfig;
  origin: string;
  response: ServerResponse;
}

/** Returns the function that watches a use until its response closes. All uses share one timer. */
export function createRevocationWatch({ grant, credentials, clock, log }: ProxyContext) {
  const uses = new Set<CredentialUse>();
  let timer: Timer | undefined;

  async function recheckUse({ connection, origin, response }: CredentialUse): Promise<void> {
    const lookup = await credentials.getCredential(connection, grant, origin);
    if (lookup.ok || lookup.isTemporary || response.destroyed) return;
    log.warn("egress request aborted", { plugin: grant.plugin, user_id: grant.userId, error: lookup.reason });
    response.destroy();
  }

  function recheckUses(): void {
    timer = uses.size > 0 ? clock.setTimeout(recheckUses, RECHECK_INTERVAL_MS) : undefined;
    uses.forEach(recheckUse);
  }

  return (use: CredentialUse): void => {
    if (use.connection.hasConfiguredValue || use.response.destroyed) return;
    uses.add(use);
    use.response.on("close", () => uses.delete(use));
    timer ??= clock.setTimeout(recheckUses, RECHECK_INTERVAL_MS);
  };
}
