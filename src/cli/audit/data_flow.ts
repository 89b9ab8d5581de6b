/** What a plugin can read and change, where it can send data, and which layers enforce that, as short phrases. */
import { type KernelFeatures, listKernelProtections } from "../../launcher/isolation/kernel/features.ts";
import type { KernelRules } from "../../launcher/isolation/kernel/rules.ts";
import { parseAddress } from "../../launcher/policy/addresses.ts";
import { type AgentGrant, canShareStore, type PluginSpec } from "../../protocol/deployment.ts";
import { listServerSettings } from "./mcp_servers.ts";
import { listConnectionOrigins } from "../../launcher/policy/egress_policy.ts";
import type { AuditedPlugin } from "./audited_plugins.ts";

const AGENT_CHANGES: Record<AgentGrant, string> = {
  middleware: "every conversation",
  routes: "files that it serves to the agent",
  replace_tools: "the agent's built-in tools",
};

function listInputs(spec: PluginSpec): string[] {
  const { read, env, agent } = spec.permissions;
  const perUserInput = canShareStore(spec)
    ? [
      "one user's calls in each process",
      spec.mcpServer ? "files that all users share" : "a store that all users share",
    ]
    : ["one user's calls in each process"];
  return [
    ...agent.includes("middleware") ? ["every conversation"] : [],
    ...read,
    ...spec.permissions.execute ?? [],
    ...spec.mcpServer ? listServerSettings(spec.mcpServer).map((name) => `its setting ${name}`) : [],
    ...env.map((name) => `$${name}`),
    ...spec.isolation === "per_user" ? perUserInput : ["all its users' calls"],
    ...spec.permissions.triggers.includes("webhooks") ? ["requests to its webhook URLs"] : [],
    "its own code, config and data",
  ];
}

/** Omits the protections that do not apply: a sandbox has either no IP sockets, some ports, or every port. */
function listKernelLayers(kernel: KernelFeatures, { ports }: KernelRules): string[] {
  const isRelevant = (name: string) => {
    if (name === "IP sockets") return ports !== "any" && ports.length === 0;
    return !name.endsWith(" ports") || ports !== "any" && ports.length > 0;
  };
  return listKernelProtections(kernel).filter(({ name, isActive }) => isActive && isRelevant(name))
    .map(({ name }) => name);
}

/** `rules` is absent if the kernel enforces nothing. */
export function describeDataFlow(
  { spec, policy }: AuditedPlugin,
  kernel: KernelFeatures,
  rules?: KernelRules,
) {
  const { net, write, data, agent } = spec.permissions;
  return {
    reads: listInputs(spec),
    changes: [
      ...write,
      ...data ? ["its private directory"] : [],
      ...agent.map((grant) => AGENT_CHANGES[grant]),
    ],
    sends_to: [
      ...listConnectionOrigins(policy?.egress),
      ...net.map((host) => parseAddress(host)!.port === undefined ? `${host} (any port)` : host),
    ],
    connections: policy?.egress?.connections ?? [],
    uses_egress_proxy: policy?.egress !== undefined,
    triggers: spec.permissions.triggers,
    kernel_protections: rules ? listKernelLayers(kernel, rules) : [],
  };
}
