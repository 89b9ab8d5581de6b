/** Resolves tool names, and selects the tools of each agent. */
import type { JsonObject } from "../../lib/json/parse.ts";
import { createNameMatcher } from "../../lib/text/name_pattern.ts";
import { isTargetDisabled } from "../../protocol/call.ts";
import { toToolErrorText } from "../../protocol/failure_text.ts";
import { getModelToolName } from "../../protocol/registration/tool_name.ts";
import type { ToolInfo } from "../../protocol/registration/types.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import type { CallContext, Catalog, Plugin } from "../plugins/catalog.ts";
import { type FullToolResult, toToolResult } from "../../protocol/tool_content.ts";
import type { AvailableTool } from "./types.ts";

export interface AssembledTool {
  info: AvailableTool;
  /** The name under which its plugin registered it. */
  localName?: string;
  enabled: boolean;
  /** Replaces `info.description` in one user's listing. */
  getDescription?(principal: Principal): string;
  /** Normalizes `args`, so that an equivalent spelling cannot bypass a guard. */
  canonicalizeArguments?(args: JsonObject): JsonObject;
  runTool(args: JsonObject, context: CallContext): Promise<FullToolResult>;
}

interface AgentTools {
  /** Includes the tools of disabled contributions. */
  byName: ReadonlyMap<string, AssembledTool>;
}

export type WarningLogger = (plugin: string, message: string) => void;

function createPluginTool(
  plugin: Plugin,
  namespace: string,
  tool: ToolInfo,
): AssembledTool {
  const { localName = tool.name } = tool;
  const target = { kind: "tool", owner: namespace, name: localName } as const;
  return {
    info: {
      ...tool,
      name: namespace === "" ? tool.name : getModelToolName(namespace, tool.name),
      plugin: plugin.spec.name,
    },
    localName,
    enabled: !isTargetDisabled(plugin.registration, target),
    async runTool(args, context) {
      const outcome = await plugin.call(target, JSON.stringify(args), context);
      if (outcome.ok && outcome.mcpResult) return toToolResult(outcome.mcpResult);
      return outcome.ok ? { content: outcome.json, isError: false } : {
        content: toToolErrorText(outcome.failure),
        isError: true,
        ...outcome.failure.kind === "connection_required" && { connection: outcome.failure.connection },
      };
    },
  };
}

function getTopLevelTools(
  { plugins, toolOwners }: Catalog,
  builtIns: AssembledTool[],
  logWarning: WarningLogger,
  userId: string | undefined,
): AssembledTool[] {
  const pluginTools = new Map<string, AssembledTool>();
  for (const plugin of plugins) {
    for (const tool of plugin.userTools?.get(userId!) ?? plugin.registration.tools) {
      const owner = toolOwners.get(tool.name) ?? pluginTools.get(tool.name)?.info.plugin ?? plugin.spec.name;
      if (owner !== plugin.spec.name) {
        logWarning(plugin.spec.name, `tool "${tool.name}" is skipped: "${owner}" registered it first`);
      } else pluginTools.set(tool.name, createPluginTool(plugin, "", tool));
    }
  }
  return [...builtIns.filter(({ info }) => !pluginTools.has(info.name)), ...pluginTools.values()];
}

/** Skips both tools if their hashed names collide. */
function getContributedTools({ contributions }: Catalog, logWarning: WarningLogger): AssembledTool[] {
  const tools = contributions.values().flatMap(({ plugin, info }) =>
    info.tools.map((tool) => createPluginTool(plugin, info.namespace, tool))
  );
  return [...Map.groupBy(tools, ({ info }) => info.name)].flatMap(([name, candidates]) => {
    if (candidates.length === 1) return candidates;
    for (const { info } of candidates) {
      logWarning(info.plugin!, `tool "${name}" is skipped: another has the same name`);
    }
    return [];
  });
}

/**
 * A plugin's `approve` list matches any tool by its public name, and the plugin's own tools by their local
 * names too. Case is ignored, because a wrong name is only a warning while some plugin has not loaded.
 */
function markApprovals({ approvals }: Catalog, tools: AssembledTool[]): AssembledTool[] {
  const matchers = approvals.map(({ plugin, entries }) => ({
    plugin,
    matches: createNameMatcher(entries, { ignoreCase: true }),
  }));
  const isListed = ({ info, localName = info.name }: AssembledTool) =>
    matchers.some(({ plugin, matches }) =>
      matches(info.name) || plugin === info.plugin && matches(localName)
    );
  return tools.map((tool) =>
    isListed(tool) ? { ...tool, info: { ...tool.info, needsApproval: true } } : tool
  );
}

/** The tools of each agent, by the agent's name. With `userId`, they include those of that user's own MCP servers. */
export function assembleTools(
  catalog: Catalog,
  builtIns: AssembledTool[],
  logWarning: WarningLogger,
  userId?: string,
): Map<string, AgentTools> {
  const unmarked = [
    ...getTopLevelTools(catalog, builtIns, logWarning, userId),
    ...getContributedTools(catalog, logWarning),
  ];
  const tools = markApprovals(catalog, unmarked);
  return new Map(
    Object.entries(catalog.agents).map(([agent, { toolGroups }]) => {
      const isAllowedGroup = createNameMatcher(toolGroups ?? ["*"]);
      const allowed = tools.filter(({ info }) => isAllowedGroup(info.group));
      return [agent, {
        byName: new Map(allowed.map((tool) => [tool.info.name, tool])),
      }];
    }),
  );
}
