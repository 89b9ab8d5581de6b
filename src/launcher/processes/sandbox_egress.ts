import { getBareHostname } from "../../protocol/addresses.ts";
import { writeServerCaBundle } from "../isolation/private_network.ts";
import { createEgressGrant, type EgressPolicy, listConnectionOrigins } from "../policy/egress_policy.ts";
import type { SandboxPolicy } from "../policy/sandbox_policy.ts";
import type { Egress } from "./egress.ts";

/**
 * Opens the egress socket of one process of `plugin`, and adds it to `resources`. Returns `policy.egress` with the
 * socket's path. A `command` server does its own TLS, so it also gets a CA for its connections' origins.
 */
export async function openSandboxEgress(
  egress: Egress,
  resources: DisposableStack,
  { plugin, userId, policy }: { plugin: string; userId?: string; policy: SandboxPolicy },
): Promise<EgressPolicy> {
  const isCommand = policy.mcpServer?.kind === "command";
  const hostnames = listConnectionOrigins(policy.egress).map((origin) => new URL(origin))
    .filter(({ protocol }) => protocol === "https:").map(getBareHostname);
  const certificates = isCommand && hostnames.length > 0
    ? await egress.issueCertificates(hostnames)
    : undefined;
  const grant = { ...createEgressGrant(plugin, policy, userId), certificate: certificates?.server };
  const opened = { ...policy.egress!, socket: resources.use(await egress.openSocket(grant)).path };
  if (isCommand) await writeServerCaBundle(opened, policy.caFiles, certificates?.authority);
  return opened;
}
