/** Turns a client's values into config text. A value that may be a secret becomes a variable or a connection. */
import { basename } from "node:path";
import { expandPath } from "../../../lib/fs/paths.ts";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { escapeLiteral, type ServerDraft, TRIAL_HOST } from "../server_draft.ts";
import { isPlainValue } from "./plain_values.ts";

export interface ImportContext {
  workspaceDirectory: string;
  /** The names in the config, and those of earlier servers in the file. A conversion adds its own. */
  usedVariables: Set<string>;
  usedConnections: Set<string>;
}

/** `${env:NAME}` in Cursor and VS Code, and `${NAME}` in `.mcp.json` files. */
const ENV_REFERENCE = /\$\{(?:env:|(?=[A-Z_][A-Z\d_]*\}))([A-Za-z_]\w*)\}/g;
/** Only the client can resolve these. */
const CLIENT_REFERENCE = /\$\{(input|command|config|env):|\$\{\w+:-/;

function reserveName(name: string, usedNames: Set<string>, separator: string): string {
  let candidate = name;
  for (let count = 2; usedNames.has(candidate); count++) candidate = `${name}${separator}${count}`;
  usedNames.add(candidate);
  return candidate;
}

const toVariableName = (text: string) => text.toUpperCase().replace(/[^A-Z\d]+/g, "_").replace(/^_|_$/g, "");

export type ValueConverter = ReturnType<typeof createValueConverter>;

/** The functions add to `draft`. Their `location` says where the operator finds the value, such as `env.TOKEN`. */
export function createValueConverter(draft: ServerDraft, context: ImportContext) {
  const { workspaceDirectory } = context;
  const pathVariables = new Map([
    ["workspaceFolder", workspaceDirectory],
    ["workspaceRoot", workspaceDirectory],
    ["workspaceFolderBasename", basename(workspaceDirectory)],
    ["userHome", expandPath("~", "/")],
    ["pathSeparator", "/"],
    ["/", "/"],
  ]);
  const expandPathVariables = (text: string) =>
    text.replace(/\$\{([\w/]+)\}/g, (match, name) => pathVariables.get(name) ?? match);

  /** The prefix keeps a file from selecting one of the operator's existing secrets. */
  function addVariable(name: string, hint: string, trialValue?: string): string {
    const [prefix, suffix] = [toVariableName(`mcp_${draft.name}`), toVariableName(name)];
    const fullName = `MCP_${suffix}`.startsWith(`${prefix}_`) ? `MCP_${suffix}` : `${prefix}_${suffix}`;
    const variable = reserveName(fullName, context.usedVariables, "_");
    draft.variableHints[variable] = hint;
    if (trialValue) draft.trialValues[variable] = trialValue;
    return `\${${variable}}`;
  }

  /** Returns the config text for `value`, or `undefined` if it may contain a secret. */
  function convertPlainValue(value: string, name = ""): string | undefined {
    const text = expandPathVariables(value);
    // The odd indexes are the names of variables.
    const parts = text.split(ENV_REFERENCE);
    const sample = text.replace(ENV_REFERENCE, (_match, _name, offset) => offset === 0 ? "./x" : "x");
    const isReference = parts.length === 3 && parts[0] === "" && parts[2] === "";
    if (!isReference && (CLIENT_REFERENCE.test(sample) || !isPlainValue(sample, name))) return undefined;
    if (parts.length === 1) return escapeLiteral(text);
    return parts.map((part, index) => index % 2 ? `\${${part}}` : part.replaceAll("$", "$$$$")).join("");
  }

  function convertValue(value: string, name: string, location: string, variableName = name): string {
    const scheme = /^(https?|postgres(ql)?|mysql|mongodb|rediss?):\/\//.exec(value)?.[0];
    const source = /^\$\{input:[^}]*\}$/.test(value) ? "what the client prompts for as" : "the value of";
    return convertPlainValue(value, name) ??
      addVariable(variableName, `${source} ${location}`, scheme && `${scheme}${TRIAL_HOST}/`);
  }

  /** Returns the name of the new connection. */
  function addConnection(definition: JsonObject, location: string): string {
    const stem = draft.name.replace(/[^\w-]+/g, "-").replace(/^[_-]+/, "").slice(0, 60) || "server";
    const name = reserveName(stem, context.usedConnections, "-");
    draft.connections[name] = definition;
    draft.notes.push(
      `The secret in ${location} was not copied. Each user saves their own on the Connections page, ` +
        `or run "bulkhead connections set ${name} --user USER".`,
    );
    return name;
  }

  return { draft, expandPathVariables, addVariable, convertPlainValue, convertValue, addConnection };
}
