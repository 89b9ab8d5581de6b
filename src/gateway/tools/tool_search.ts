/** The tool with which a model finds the tools whose definitions are not in its request. */
import { truncateCodePoints } from "../../lib/text/length.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import type { AssembledTool } from "./assemble_tools.ts";

export type ToolDefinition = ModelRequest["tools"][number];

const MAX_MATCHES = 8;
const MAX_QUERY_LENGTH = 500;
const MAX_DESCRIPTION_LENGTH = 160;
/** Only this prefix of a description is searched, which bounds the cost of a search. */
const MAX_SEARCHED_LENGTH = 2000;
/** How much more a term counts in a tool's name than in its description. */
const NAME_WEIGHT = 3;

export const SEARCH_TOOL: ToolDefinition = {
  name: "search_available_tools",
  description: "Many more tools are available than are listed. Search them by keywords or by exact name " +
    "before you conclude that a task is impossible. The matches are loaded, and you can call them next.",
  inputSchema: {
    type: "object",
    properties: { query: { type: "string", description: "Keywords for the task, or tool names." } },
    required: ["query"],
  },
};

/** Splits identifiers, and text without spaces such as Chinese. Drops a plural "s", because terms match as substrings. */
function splitTerms(query: string): string[] {
  const text = query.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").replace(/[_.]/g, " ").toLowerCase();
  const words = [...new Intl.Segmenter("en", { granularity: "word" }).segment(text)]
    .filter(({ isWordLike }) => isWordLike);
  return [...new Set(words.map(({ segment }) => segment.replace(/(?<=.{3})s$/, "")))];
}

/** The best matches first: exact names, and then by the terms that they contain, weighted by rarity. */
function rankTools(tools: readonly ToolDefinition[], query: string): ToolDefinition[] {
  const exactNames = new Set(query.match(/[\w-]+/g));
  const candidates = tools.map((tool) => ({
    tool,
    name: tool.name.toLowerCase(),
    description: tool.description.slice(0, MAX_SEARCHED_LENGTH).toLowerCase(),
    score: 0,
  }));
  for (const term of splitTerms(query)) {
    const matches = candidates.filter(({ name, description }) => `${name} ${description}`.includes(term));
    const rarity = Math.log(1 + tools.length / matches.length);
    for (const match of matches) match.score += rarity * (match.name.includes(term) ? NAME_WEIGHT : 1);
  }
  const isExact = ({ name }: ToolDefinition) => Number(exactNames.has(name));
  return candidates.filter(({ tool, score }) => score > 0 || isExact(tool))
    .sort((a, b) => isExact(b.tool) - isExact(a.tool) || b.score - a.score)
    .slice(0, MAX_MATCHES).map(({ tool }) => tool);
}

function formatMatch({ name, description }: ToolDefinition): string {
  return `- ${name}: ${truncateCodePoints(description, MAX_DESCRIPTION_LENGTH).replace(/\s+/g, " ")}`;
}

/** The tool names in a result of the search tool, the best match first. */
export function parseFoundNames(result: string): string[] {
  return [...result.matchAll(/^- ([\w-]{1,64}):/gm).map(([, name]) => name!)];
}

export function createSearchTool(tools: readonly ToolDefinition[]): AssembledTool {
  return {
    info: { ...SEARCH_TOOL, group: "search", readOnly: true, needsApproval: false, plugin: null },
    enabled: true,
    runTool({ query }) {
      if (typeof query !== "string" || !/\S/.test(query)) {
        return Promise.resolve({ content: '"query" must be a non-empty string.', isError: true });
      }
      const matches = rankTools(tools, truncateCodePoints(query, MAX_QUERY_LENGTH));
      const content = matches.length > 0
        ? ["These tools are now loaded:", ...matches.map(formatMatch)].join("\n")
        : `None of the ${tools.length} tools matches. Try other keywords.`;
      return Promise.resolve({ content, isError: false });
    },
  };
}
