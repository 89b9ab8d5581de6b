/** The text of `audit`. Every line is a separate string, because a path or name may contain a line break. */
import type { AuditReport } from "./report.ts";

type PluginReport = AuditReport["plugins"][number];
/** A field with a falsy value is omitted. */
type Field = [label: string, value: string | false | null | undefined];

const LABEL_WIDTH = 14;
const MAX_LISTED_DEPENDENCIES = 4;

function formatSection(title: string, fields: Field[]): string[] {
  const lines = fields.filter(([, value]) => value)
    .map(([label, value]) => `  ${`${label} `.padEnd(LABEL_WIDTH)}${value}`);
  return [title, ...lines, ""];
}

function formatHost({ kernel, launcher, confinement, gateway, approvals }: AuditReport): string[] {
  const approvalLists = approvals.map(({ plugin, tools }) => `${tools.join(", ")} (entry ${plugin})`);
  return formatSection("Bulkhead", [
    ["kernel", `${kernel.description}; mode ${kernel.mode}`],
    ["launcher", launcher.summary.join(" ")],
    ["confinement", confinement?.summary.join(" ")],
    ["gateway", `listens on ${gateway.host}, port ${gateway.port}; cannot start a process`],
    ["models", gateway.model_hosts.length > 0 && `conversations go to ${gateway.model_hosts.join(", ")}`],
    ["database", gateway.database_hosts.join(", ")],
    ["sign-in", gateway.identity_hosts.join(", ")],
    ["approvals", approvalLists.join("; ") || "none in the config"],
  ]);
}

function formatConnection(connection: AuditReport["connections"][number]): string[] {
  const { name, scope, origins, location, token_url, oauth_scopes, plugins } = connection;
  const secretSource = connection.configured_value ? "the config" : "a pasted secret";
  return formatSection(
    `connection ${name} (${scope === "shared" ? "shared by all users" : "one for each user"})`,
    [
      [
        "comes from",
        token_url ? `OAuth at ${token_url}; scopes: ${oauth_scopes.join(" ") || "none"}` : secretSource,
      ],
      ["sent to", `${origins.join(", ")}, in the ${location}`],
      ["used by", plugins.join(", ") || "no plugin"],
    ],
  );
}

function describeLayers(
  { kernel_protections, sends_to, mcp_server, uses_egress_proxy }: PluginReport,
): string {
  if (mcp_server === "url") return "nothing at the server, which is remote";
  if (mcp_server === "command") {
    return `kernel, for its child processes too: ${kernel_protections.join(", ")}`;
  }
  if (kernel_protections.length === 0) return "Deno permissions only";
  const hostNote = sends_to.length > 0 && !uses_egress_proxy ? " (alone for hosts)" : "";
  return `Deno permissions${hostNote}; kernel: ${kernel_protections.join(", ")}`;
}

function describeDependencies({ dependencies }: PluginReport, isVerbose: boolean): string {
  const listed = isVerbose ? dependencies : dependencies.slice(0, MAX_LISTED_DEPENDENCIES);
  const omittedCount = dependencies.length - listed.length;
  return listed.join(", ") + (omittedCount > 0 ? ` and ${omittedCount} more` : "");
}

function formatPlugin(plugin: PluginReport, isVerbose: boolean): string[] {
  const { name, scope, source, problem, digest } = plugin;
  const kind = scope === "record" ? "" : `loose extension, ${scope}: `;
  const title = `${plugin.mcp_server ? "MCP server" : "plugin"} ${name} (${kind}${
    plugin.installed_from ?? source
  })`;
  const browserDestinations = plugin.ui !== "sandboxed" ? ["any host, from its users' browsers"] : [];
  return formatSection(title, [
    ["PROBLEM", problem && `It will not start: ${problem}`],
    ...plugin.risks.map((risk): Field => ["RISK", risk]),
    ["reads", plugin.reads.join("; ")],
    ["changes", plugin.changes.join("; ")],
    ["runs", (plugin.permissions.execute as string[] | undefined)?.join("; ")],
    ["sends to", [...plugin.sends_to, ...browserDestinations].join("; ") || "no host"],
    [
      "acts with",
      plugin.connections.map(({ name, scope }) =>
        `${scope === "shared" ? "the shared" : "each user's"} ${name} credential`
      ).join("; "),
    ],
    ["started by", plugin.triggers.length > 0 && `its users, and its ${plugin.triggers.join(" and ")}`],
    [
      "enforced by",
      !problem && `${plugin.uses_egress_proxy ? "the egress proxy; " : ""}${describeLayers(plugin)}`,
    ],
    ["guard", plugin.guard && "runs and tool calls are refused while it is not loaded"],
    [
      "code",
      digest &&
      `${digest} (${
        plugin.integrity ? "pinned" : plugin.mcp_server === "package" ? "locked" : "not pinned"
      })`,
    ],
    ["dependencies", describeDependencies(plugin, isVerbose)],
  ]);
}

function formatProcess(
  title: string,
  { summary, args, env = [] }: { summary: string[]; args: string[]; env?: string[] },
  details: string[] = [],
): string[] {
  const lines = [
    ...summary,
    ...env.length > 0 ? [`environment: ${env.join(" ")}`] : [],
    ...args.length > 0 ? ["deno arguments:", ...args.map((argument) => `  ${argument}`)] : [],
    ...details,
  ];
  return [title, ...lines.map((line) => `  ${line}`), ""];
}

function formatSandbox(plugin: PluginReport): string[] {
  const limits = Object.entries(plugin.limits).map(([key, value]) => `${key}=${value}`).join(" ");
  const rules = Object.entries(plugin.kernel_rules ?? {})
    .map(([key, value]) => `  ${key}: ${[value].flat().join(" ") || "none"}`);
  return formatProcess(`sandbox of ${plugin.name}`, plugin, [
    ...rules.length > 0 ? ["kernel rules:", ...rules] : [],
    `isolation: ${plugin.isolation}`,
    `ui: ${plugin.ui}`,
    `limits: ${limits}`,
  ]);
}

function formatDetails({ launcher, confinement, gateway, egress, plugins }: AuditReport): string[] {
  return [
    ...formatProcess("launcher", launcher),
    ...formatProcess("gateway", gateway),
    ...formatProcess("egress", egress),
    ...confinement ? formatProcess("confinement step", confinement) : [],
    ...plugins.flatMap(formatSandbox),
  ];
}

export function formatReport(report: AuditReport, isVerbose: boolean): string[] {
  const { plugins, notices } = report;
  const riskyNames = plugins.filter(({ risks }) => risks.length > 0).map(({ name }) => name);
  return [
    `Plugins: ${plugins.length}. With a risky combination: ${riskyNames.join(", ") || "none"}.`,
    ...notices,
    "",
    ...formatHost(report),
    ...report.connections.flatMap(formatConnection),
    ...plugins.flatMap((plugin) => formatPlugin(plugin, isVerbose)),
    ...isVerbose ? formatDetails(report) : [],
    "Any plugin can also pass what it reads to its callers, its page and the log, and through a tool's result",
    `to the model and other tools.${isVerbose ? "" : " --verbose adds limits, Deno flags and kernel rules."}`,
  ];
}
