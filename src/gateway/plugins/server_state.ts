/** What the processes of one version of an MCP server have reported, which outlives them. */
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../lib/json/parse.ts";
import type { ToolSummary } from "../../protocol/deployment.ts";
import type { Denial } from "../../protocol/mcp_server.ts";
import type { ToolInfo } from "../../protocol/registration/types.ts";
import type { ServerList } from "./plugin_runtime.ts";

const MAX_DENIALS = 32;

export class ServerState {
  /** In the order of their first occurrence. */
  readonly denials: Denial[] = [];
  /** By user id: the tools of a user's own process, where they differ from the version's. No other user sees them. */
  readonly userTools = new Map<string, ToolInfo[]>();

  /** By user id. A process that has no user counts under `undefined`. */
  readonly #listChanges = new Map<string | undefined, Record<ServerList, number>>();
  /** By name, the tools of the list that was last stored in `userTools`. */
  #latestTools = new Map<string, ToolInfo>();

  recordListChange(list: ServerList, userId: string | undefined): void {
    this.#listChanges.getOrInsert(userId, { resources: 0, prompts: 0 })[list]++;
  }

  /** Counts the changes of shared processes and of that user's own. */
  countListChanges(list: ServerList, userId: string): number {
    return (this.#listChanges.get(undefined)?.[list] ?? 0) + (this.#listChanges.get(userId)?.[list] ?? 0);
  }

  /** Returns whether `denial` is new. */
  addDenial(denial: Denial): boolean {
    if (this.denials.length >= MAX_DENIALS) return false;
    if (this.denials.some((known) => isDeepStrictEqual(known, denial))) return false;
    this.denials.push(denial);
    return true;
  }

  /** Returns whether the tools that `userId` sees have changed. */
  setUserTools(userId: string, tools: ToolInfo[], sharedTools: ToolInfo[]): boolean {
    if (isDeepStrictEqual(tools, this.userTools.get(userId) ?? sharedTools)) return false;
    if (isDeepStrictEqual(tools, sharedTools)) this.userTools.delete(userId);
    else this.userTools.set(userId, this.#internTools(tools));
    return true;
  }

  /** A server that needs authorization lists mostly the same tools to each user, and a copy of each is large. */
  #internTools(tools: ToolInfo[]): ToolInfo[] {
    const interned = tools.map((tool) => {
      const known = this.#latestTools.get(tool.name);
      return known && isDeepStrictEqual(known, tool) ? known : tool;
    });
    this.#latestTools = new Map(interned.map((tool) => [tool.name, tool]));
    return interned;
  }
}

/** The names of the tools in both lists whose description differs, that of an argument included. */
export function listChangedTools(previous: ToolInfo[], current: ToolInfo[]): string[] {
  const previousByName = new Map(previous.map((tool) => [tool.name, tool]));
  return current.filter(({ name, description, inputSchema }) => {
    const before = previousByName.get(name);
    return before &&
      (before.description !== description || !isDeepStrictEqual(before.inputSchema, inputSchema));
  }).map(({ name }) => name);
}

/** Some servers list the keys of a schema in another order at each start. */
const sortKeys = (_key: string, value: unknown) =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1)) : value;

const hashDescription = ({ description, inputSchema }: ToolInfo) =>
  hash("sha256", JSON.stringify([description, inputSchema], sortKeys));

export function summarizeServerTools(tools: ToolInfo[]): ToolSummary[] {
  return tools.map((tool) => {
    const { name, localName = name, group } = tool;
    return { name, localName, group, descriptionHash: hashDescription(tool) };
  });
}

/** Like `listChangedTools`, where `previous` is a stored result of `summarizeServerTools`. */
export function listToolsChangedSince(previous: ToolSummary[], current: ToolInfo[]): string[] {
  const hashByName = new Map(previous.map(({ name, descriptionHash }) => [name, descriptionHash]));
  return current.filter((tool) => {
    const previousHash = hashByName.get(tool.name);
    return previousHash !== undefined && previousHash !== hashDescription(tool);
  }).map(({ name }) => name);
}
