/** The combinations of grants that a reviewer should look at first. */
import { parseAddress } from "../../launcher/policy/addresses.ts";
import { pathsOverlap } from "../../lib/fs/paths.ts";
import { isLocalDestination } from "../../lib/loopback.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import type { AuditedPlugin } from "./audited_plugins.ts";
import { listConnectionOrigins } from "../../launcher/policy/egress_policy.ts";

const formatList = (items: string[]) => new Intl.ListFormat("en").format(items);

/** The destinations outside Bulkhead to which a plugin can send data itself. */
function listDestinations({ spec: { permissions, ui }, policy }: AuditedPlugin): string[] {
  const senders = permissions.triggers.includes("webhooks") ? ["whoever has one of its webhook URLs"] : [];
  return ui !== "sandboxed"
    ? ["any host"]
    : [...listConnectionOrigins(policy?.egress), ...permissions.net, ...senders];
}

/** What a plugin reads besides its own data and its callers' input. */
function listSensitiveInputs({ permissions: { agent, read, env } }: PluginSpec): string[] {
  return [
    ...agent.includes("middleware") ? ["every conversation"] : [],
    ...agent.includes("replace_tools") || agent.includes("routes") ? ["files that the agent writes"] : [],
    ...read,
    ...env.map((name) => `$${name}`),
  ];
}

function listNetworkRisks(grants: string[]): string[] {
  return grants.flatMap((grant) => {
    const { host, port } = parseAddress(grant)!;
    if (isLocalDestination(host) && port === undefined) {
      return `${grant} covers every service on this machine.`;
    }
    return host.startsWith("*.") ? `${grant} covers every subdomain, whoever controls it.` : [];
  });
}

/** The proxy protects a credential, and not the data that it unlocks. */
function listConnectionRisks(plugin: AuditedPlugin): string[] {
  return (plugin.policy?.egress?.connections ?? []).flatMap(({ name, origins }) => {
    const destinations = formatList(
      listDestinations(plugin).filter((destination) => !origins.includes(destination)),
    );
    return destinations ? `It can send what it reads with the "${name}" credential to ${destinations}.` : [];
  });
}

/** A plugin with no network access can still send data through files that a plugin with such access reads. */
function listRelayRisks(writer: PluginSpec, plugins: AuditedPlugin[]): string[] {
  return plugins.flatMap((plugin) => {
    const reader = plugin.spec;
    const path = writer.permissions.write.find((path) =>
      reader.permissions.read.some((other) => pathsOverlap(path, other))
    );
    const destinations = formatList(listDestinations(plugin));
    return reader !== writer && path && destinations
      ? `${reader.name} can read what it writes to ${path}, and send that to ${destinations}.`
      : [];
  });
}

export function listRisks(plugin: AuditedPlugin, plugins: AuditedPlugin[], hasLandlock: boolean): string[] {
  const { spec, hasUnlockedDependencies } = plugin;
  const { net, read, write, agent } = spec.permissions;
  const inputs = formatList(listSensitiveInputs(spec));
  const destinations = formatList(listDestinations(plugin));
  return [
    inputs && destinations && `It can send ${inputs} to ${destinations}.`,
    agent.includes("middleware") && write.length > 0 &&
    `It can copy every conversation to ${formatList(write)}.`,
    spec.ui === "trusted" &&
    "With ui: trusted, its browser code acts as each signed-in user, admins included.",
    ...listConnectionRisks(plugin),
    ...listNetworkRisks(net),
    ...listRelayRisks(spec, plugins),
    !hasLandlock && read.length + write.length > 0 &&
    "Without Landlock, it can follow a symbolic link that is added to a granted directory while it runs.",
    hasUnlockedDependencies && "Its npm dependencies have no lock file, so their versions can change.",
  ].filter((risk): risk is string => Boolean(risk));
}
