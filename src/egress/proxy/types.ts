import type { Clock } from "../../lib/async/clock.ts";
import type { Log } from "../../lib/log/log.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import type { EgressGrant } from "../../protocol/ipc/egress.ts";
import type { CredentialSource } from "../credential_source.ts";
import type { SelectProxy } from "../upstream/proxy_settings.ts";
import type { Upstream } from "../upstream/upstream.ts";

export interface ProxyServices {
  /** From the current config, so that a reload applies to open sockets too. */
  getConnection(name: string): ConnectionConfig | undefined;
  credentials: CredentialSource;
  selectProxy: SelectProxy;
  log: Log;
  clock: Clock;
}

/** What the requests of one socket share. */
export interface ProxyContext extends ProxyServices {
  grant: EgressGrant;
  /** Its own, so that two users' requests never share a connection to a server. */
  upstream: Upstream;
}

/** A request that the proxy answers itself. The sandbox sees `message`. */
export class ProxyError extends Error {
  constructor(readonly status: number, message: string) {
    super(message);
  }
}
