/** An entry of `mcp_servers:` that a command is about to write, and the text of its values. */
import type { JsonObject } from "../../lib/json/parse.ts";

export interface ServerDraft {
  name: string;
  /** As it is written to the config, with its `${VARIABLES}`. */
  entry: JsonObject;
  /** What to add under `connections:`, by name. */
  connections: Record<string, JsonObject>;
  /** What the operator must set each variable to, by its name. */
  variableHints: Record<string, string>;
  /** What a trial uses for an unset variable, where a plain word would be invalid. */
  trialValues: Record<string, string>;
  /** For the operator. They contain no secret. */
  notes: string[];
}

export function createDraft(name: string, entry: JsonObject = {}): ServerDraft {
  return { name, entry, connections: {}, variableHints: {}, trialValues: {}, notes: [] };
}

/** Returns the config text that `interpolateVariables` turns into `text`. */
export function escapeLiteral(text: string): string {
  return text.replace(text.includes("${") ? /\$/g : /^\$/, "$$$$");
}

/** Returns `values` without those that are `undefined`, an empty list or an empty mapping. */
export function omitEmptyValues(values: Record<string, unknown>): JsonObject {
  const isEmpty = (value: unknown) =>
    value === undefined || typeof value === "object" && Object.keys(value ?? {}).length === 0;
  return Object.fromEntries(Object.entries(values).filter(([, value]) => !isEmpty(value))) as JsonObject;
}

/** The host in `trialValues`. The domain is reserved, and never resolves. */
export const TRIAL_HOST = "unset.invalid";

/** Returns the entry with a default for each variable that is unset in this process, and their names. */
export function fillUnsetVariables({ entry, trialValues }: ServerDraft) {
  const unsetNames = new Set<string>();
  const fillText = (text: string) =>
    text.replace(/^\$([A-Za-z_]\w*)$/, "$${$1}").replace(/\$\$|\$\{(\w+)\}/g, (match, name?: string) => {
      if (!name || Deno.env.get(name)) return match;
      unsetNames.add(name);
      return `\${${name}:-${trialValues[name] ?? "unset"}}`;
    });
  const filledEntry: JsonObject = JSON.parse(
    JSON.stringify(entry),
    (_key, value) => typeof value === "string" ? fillText(value) : value,
  );
  return { filledEntry, unsetNames: [...unsetNames] };
}

export function assertVariablesSet(draft: ServerDraft): void {
  const { unsetNames } = fillUnsetVariables(draft);
  if (unsetNames.length > 0) throw new Error(`Set ${unsetNames.join(", ")} first, here and for the server.`);
}
