/** Entry point of the child process of `bulkhead audit --user`. It may access the database only. */
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import { createNameMatcher } from "../../lib/text/name_pattern.ts";
import { type AccessRules, createAccessPolicy } from "../../protocol/access/policy.ts";
import { applyTokenPolicy, type TokenPolicy } from "../../protocol/access/token_policy.ts";
import { READ_METHODS, type Resource, toReadResource } from "../../protocol/access/types.ts";
import { type AgentConfig, MCP_TOOL_GROUP, type ToolSummary } from "../../protocol/deployment.ts";
import type { TokenListing } from "../../protocol/http/accounts.ts";
import { listTokens } from "../../storage/accounts/credentials.ts";
import type { User } from "../../storage/accounts/users.ts";
import { formatDate, requireRoleHolder } from "./accounts.ts";
import { serveStorageTask } from "./serve_task.ts";

export interface UserAccessRequest {
  name: string;
  isJson: boolean;
  tokenPolicy: TokenPolicy;
  rules: AccessRules & { agents: Record<string, AgentConfig> };
  /** `tools` are those of the plugin's last load, or `null` if it has never loaded. */
  plugins: {
    name: string;
    isMcpServer: boolean;
    tools: ToolSummary[] | null;
    connections: string[];
    triggers: string[];
  }[];
}

function createReport(
  { rules, plugins, tokenPolicy }: UserAccessRequest,
  user: User,
  tokens: TokenListing[],
) {
  const policy = createAccessPolicy(rules);
  const isAllowed = (resource: Resource) => !user.disabled && policy(user, "list", resource);
  const agents = Object.keys(rules.agents).filter((name) => isAllowed({ kind: "agent", name }));
  // A tool is called through an agent; HTTP and MCP calls use the default one.
  const isReachableGroup = createNameMatcher(
    agents.flatMap((name) => rules.agents[name]!.toolGroups ?? ["*"]),
  );
  return {
    username: user.username,
    disabled: user.disabled,
    is_admin: user.isAdmin,
    granted_roles: user.grantedRoles,
    provider_roles: user.providerRoles,
    agents,
    models: rules.models.map(({ key }) => key).filter((name) => isAllowed({ kind: "model", name })),
    plugins: plugins.filter(({ name }) => isAllowed({ kind: "plugin", name })).map((
      { isMcpServer, ...plugin },
    ) => ({
      ...plugin,
      read_methods: Object.values(READ_METHODS).filter((method) =>
        isMcpServer && isReachableGroup(MCP_TOOL_GROUP) && isAllowed(toReadResource(plugin.name, method))
      ),
      tools:
        plugin.tools?.filter(({ name, localName, group }) =>
          isReachableGroup(group) && isAllowed({ kind: "tool", name, localName, plugin: plugin.name })
        ).map(({ name }) => name) ?? null,
    })),
    tokens: tokens.map((token) => applyTokenPolicy(tokenPolicy, user, token)),
  };
}

function formatReport(report: ReturnType<typeof createReport>): string[] {
  const formatList = (items: string[]) => items.join(", ") || "none";
  const roles = [
    ...report.granted_roles,
    ...report.provider_roles.map((role) => `${role} (identity provider)`),
  ];
  return [
    `User: ${report.username}${report.disabled ? " (disabled, so can reach nothing)" : ""}`,
    `Roles: ${formatList(roles)}`,
    `Agents: ${formatList(report.agents)}`,
    `Models: ${formatList(report.models)}`,
    `Plugins and MCP servers:${report.plugins.length > 0 ? "" : " none"}`,
    ...report.plugins.flatMap(({ name, tools, read_methods, connections, triggers }) => [
      `  ${name}`,
      `    tools: ${tools ? formatList(tools) : "unknown until it has loaded once"}`,
      ...read_methods.length > 0 ? [`    if it has them: ${formatList(read_methods)}`] : [],
      ...connections.length > 0 ? [`    connections: ${formatList(connections)}`] : [],
      ...triggers.length > 0 ? [`    triggers: ${formatList(triggers)}`] : [],
    ]),
    `API tokens:${report.tokens.length > 0 ? "" : " none"}`,
    ...report.tokens.map(({ name, expires_at, pre_approved }) =>
      `  ${name}: expires ${formatDate(expires_at)}${pre_approved ? ", pre-approved" : ""}`
    ),
  ];
}

await serveStorageTask<UserAccessRequest>(async (db, request) => {
  const user = await requireRoleHolder(db, request.name);
  const report = createReport(request, user, await listTokens(db, user.id));
  const text = request.isJson
    ? JSON.stringify(report, null, 2)
    : formatReport(report).map((line) => line.replaceAll("\n", "\\n")).join("\n");
  console.log(escapeControlCharacters(text));
});
