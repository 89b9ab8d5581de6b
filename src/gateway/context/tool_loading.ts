/** Selects the tool definitions of a request: all of them, or a search tool and the tools that the thread has loaded. */
import type { Message } from "../../sdk/types/messages.ts";
import { getJsonBytes } from "../middleware/message_batches.ts";
import { parseFoundNames, SEARCH_TOOL, type ToolDefinition } from "../tools/tool_search.ts";
import { isSummary } from "./segments.ts";

/** The most definitions in a request. OpenAI and Azure reject more. */
const MAX_TOOLS = 128;
/** The share of a request's capacity that definitions may take. */
const MAX_TOOLS_SHARE = 0.5;

function getLoadedNames(message: Message): string[] {
  if (isSummary(message)) return message.summary!.loaded_tools;
  if (message.type === "ai") return (message.tool_calls ?? []).map(({ name }) => name);
  // The best match counts as the most recent.
  return message.type === "tool" && message.name === SEARCH_TOOL.name
    ? parseFoundNames(message.content).reverse()
    : [];
}

/** The names of the tools that `messages` found or called, the most recent last. */
export function listLoadedTools(messages: Message[]): string[] {
  return [...new Set(messages.flatMap(getLoadedNames).reverse())].slice(0, MAX_TOOLS).reverse();
}

/** Returns `tools` itself if they fit. Otherwise built-in tools stay, and the least recently used are left out first. */
export function selectTools(
  tools: ToolDefinition[],
  isBuiltIn: (name: string) => boolean,
  window: Message[],
  capacity: number,
): ToolDefinition[] {
  const maxBytes = capacity * MAX_TOOLS_SHARE;
  if (tools.length <= MAX_TOOLS && getJsonBytes(tools) <= maxBytes) return tools;
  const builtIns = tools.filter(({ name }) => isBuiltIn(name));
  const searchable = tools.filter(({ name }) => !isBuiltIn(name) && name !== SEARCH_TOOL.name);
  if (getJsonBytes(searchable) <= getJsonBytes(builtIns) && tools.length <= MAX_TOOLS) return tools;

  const toolsByName = new Map(searchable.map((tool) => [tool.name, tool]));
  const loaded = new Set<ToolDefinition>();
  let remainingBytes = Math.max(maxBytes - getJsonBytes(builtIns), maxBytes / 2);
  for (const tool of listLoadedTools(window).reverse().flatMap((name) => toolsByName.get(name) ?? [])) {
    const bytes = getJsonBytes(tool);
    if (bytes > remainingBytes || builtIns.length + 1 + loaded.size >= MAX_TOOLS) continue;
    remainingBytes -= bytes;
    loaded.add(tool);
  }
  // The catalog's order, so that calling a loaded tool does not change the prompt's prefix.
  return [...builtIns, SEARCH_TOOL, ...searchable.filter((tool) => loaded.has(tool))];
}
