/** The tools that a provider has rejected. They are omitted from requests, so that they fail no conversation. */
import type { ModelRequest } from "../../sdk/types/middleware.ts";

type Tool = ModelRequest["tools"][number];

/** Hooks can create any number of definitions. Beyond this, the oldest is forgotten. */
const MAX_REJECTED_TOOLS = 1024;

export function createRejectedTools() {
  /** The rejected definition by the tool's name. A tool is offered again when its definition changes. */
  const definitions = new Map<string, string>();
  return {
    has: (tool: Tool) => definitions.has(tool.name) && definitions.get(tool.name) === JSON.stringify(tool),
    add(tool: Tool): void {
      definitions.set(tool.name, JSON.stringify(tool));
      if (definitions.size > MAX_REJECTED_TOOLS) definitions.delete(definitions.keys().next().value!);
    },
  };
}

/**
 * Finds a tool that is rejected without the conversation: the one that the error named, or else by bisection the last
 * of the shortest rejected prefix of `tools`. Returns `undefined` if the rejection does not depend on the tools alone.
 * A name is not proof, because some servers also name a tool when the model calls it with invalid arguments.
 */
export async function findRejectedTool(
  tools: Tool[],
  suspectedName: string | undefined,
  isRejected: (tools: Tool[]) => Promise<boolean>,
): Promise<Tool | undefined> {
  const suspected = tools.find(({ name }) => name === suspectedName);
  if (suspected && await isRejected([suspected])) return suspected;
  if (!await isRejected(tools)) return;
  let [low, high] = [0, tools.length];
  while (low < high) {
    const length = Math.floor((low + high) / 2);
    if (await isRejected(tools.slice(0, length))) high = length;
    else low = length + 1;
  }
  return tools[low - 1];
}
