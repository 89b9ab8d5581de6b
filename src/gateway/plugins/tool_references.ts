/** Checks the config's `approve`, `tools`, `access.tools` and `tool_groups` entries against the tools that plugins register in `install`. */
import { createNameMatcher, isPattern } from "../../lib/text/name_pattern.ts";
import { findClosestName } from "../../lib/text/suggest.ts";
import { READ_METHODS } from "../../protocol/access/types.ts";
import { type Deployment, STANDARD_TOOL_GROUPS, type ToolSummary } from "../../protocol/deployment.ts";
import { getModelToolName } from "../../protocol/registration/tool_name.ts";
import type { Registration } from "../../protocol/registration/types.ts";
import { FILE_TOOLS } from "../../sdk/types/backend.ts";

/** An entry that matches nothing. A pattern may still match a tool that is registered later. */
export interface UnmatchedReference {
  message: string;
  isPattern: boolean;
}

export function summarizeTools({ tools, contributions }: Registration): ToolSummary[] {
  return [
    ...tools.map(({ name, localName = name, group }) => ({ name, localName, group })),
    ...contributions.flatMap(({ namespace, tools }) =>
      tools.map(({ name, group }) => ({ name: getModelToolName(namespace, name), localName: name, group }))
    ),
  ];
}

/** `aliases` maps a name that is not valid here to the valid one to suggest for it. */
function findUnmatched(
  entries: string[],
  validNames: string[],
  describeEntry: (entry: string) => string,
  aliases: [alias: string, name: string][] = [],
): UnmatchedReference[] {
  const suggestions = new Map(
    [...aliases, ...validNames.map((name) => [name, name] as const)]
      .map(([alias, name]) => [alias.toLowerCase(), name]),
  );
  return entries.filter((entry) => !validNames.some(createNameMatcher([entry]))).map((entry) => {
    if (isPattern(entry)) return { message: `${describeEntry(entry)} yet.`, isPattern: true };
    const nearest = findClosestName(entry, [...suggestions.keys()]);
    const advice = nearest ? `did you mean "${suggestions.get(nearest)}"?` : "correct it or remove it.";
    return {
      message: `${describeEntry(entry)}; ${advice} ` +
        `For a tool that is registered after install, write a pattern such as "${entry}*".`,
      isPattern: false,
    };
  });
}

/** `toolsByPlugin` has the tools of the loaded plugins, by plugin name. */
export function findUnmatchedReferences(
  { approvals, pluginAccess, agents, inactiveTools }: Deployment,
  toolsByPlugin: ReadonlyMap<string, ToolSummary[]>,
): UnmatchedReference[] {
  const tools = [...toolsByPlugin.values(), inactiveTools].flat();
  const toolNames = [...FILE_TOOLS, ...tools.map(({ name }) => name)];
  const groups = [...STANDARD_TOOL_GROUPS, ...tools.map(({ group }) => group)];
  return [
    ...approvals.flatMap(({ plugin, configLocation, entries }) =>
      findUnmatched(
        entries,
        [...toolNames, ...(toolsByPlugin.get(plugin) ?? []).map(({ localName }) => localName)],
        (entry) =>
          `${configLocation ?? plugin}: approve of "${plugin}" lists "${entry}", which matches no tool`,
        tools.map(({ localName, name }) => [localName, name]),
      )
    ),
    ...pluginAccess.flatMap(({ plugin, configLocation, allowedTools = [], toolRules }) =>
      Object.entries({ tools: allowedTools, "access.tools": toolRules.map(({ tool }) => tool) }).flatMap((
        [key, entries],
      ) =>
        findUnmatched(
          entries,
          [
            ...(toolsByPlugin.get(plugin) ?? []).flatMap(({ name, localName }) => [name, localName]),
            ...Object.values(READ_METHODS),
          ],
          (entry) =>
            `${
              configLocation ?? plugin
            }: ${key} of "${plugin}" lists "${entry}", which matches none of its tools`,
        )
      )
    ),
    ...Object.entries(agents).flatMap(([agent, { toolGroups }]) =>
      findUnmatched(
        toolGroups ?? [],
        groups,
        (entry) => `agents.${agent}.tool_groups lists "${entry}", which matches no tool's group`,
      )
    ),
  ];
}
