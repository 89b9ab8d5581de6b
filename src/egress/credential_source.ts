import type { ConnectionConfig } from "../protocol/connections.ts";
import type { EgressGrant } from "../protocol/ipc/egress.ts";

/** `reason` is sent to the sandbox, so it has no secret. With `isTemporary` the user need not connect again. */
export type CredentialLookup =
  | { ok: true; value: string }
  | { ok: false; reason: string; isTemporary?: boolean };

/** Where the proxy gets credentials. */
export interface CredentialSource {
  /** Called for every request to `origin`, which is one of the connection's origins. */
  getCredential(
    connection: ConnectionConfig,
    grant: Pick<EgressGrant, "plugin" | "userId">,
    origin: string,
  ): CredentialLookup | Promise<CredentialLookup>;
}
