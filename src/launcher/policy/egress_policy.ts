/** The part of a `SandboxPolicy` that sends all of a sandbox's traffic through the egress proxy. */
import type { ConnectionSpec } from "../../protocol/connections.ts";
import type { EgressGrant } from "../../protocol/ipc/egress.ts";
import type { PluginConfig } from "../config/plugin_config.ts";
import { parseAddress } from "./addresses.ts";
import type { SandboxPolicy } from "./sandbox_policy.ts";

export interface EgressPolicy {
  /** `EGRESS_SOCKET_PLACEHOLDER` until a process starts: each has its own, in a directory of its own. */
  socket: string;
  /** What `permissions.connections` names. */
  connections: GrantedConnection[];
}

export type GrantedConnection = Pick<ConnectionSpec, "name" | "scope" | "origins">;

const EGRESS_SOCKET_PLACEHOLDER = "<egress-directory>/socket";

/** A `command` server uses the proxy for its `net` grants too, because the kernel cannot restrict hosts. */
export function createEgressPolicy(
  { grantedConnections: connections = [], permissions, mcpServer }: PluginConfig,
): EgressPolicy | undefined {
  const usesProxy = connections.length > 0 || mcpServer?.kind === "command" && permissions.net.length > 0;
  return usesProxy ? { socket: EGRESS_SOCKET_PLACEHOLDER, connections } : undefined;
}

export function listConnectionOrigins(egress?: EgressPolicy): string[] {
  return [...new Set(egress?.connections.flatMap(({ origins }) => origins))];
}

/** What the proxy enforces for one process of `plugin`. */
export function createEgressGrant(plugin: string, { grants }: SandboxPolicy, userId?: string): EgressGrant {
  return {
    plugin,
    userId,
    connections: grants.connections,
    net: grants.net.map((grant) => parseAddress(grant)!),
  };
}

/** What `connection` allows, as a phrase that follows "It can". */
export function describeConnection({ name, scope, origins }: GrantedConnection): string {
  const owner = scope === "per_user" ? "each user's" : "the shared";
  return `do whatever ${owner} "${name}" credential allows at ${
    origins.join(", ")
  }, and send what it reads there`;
}
