import { derivePluginName, isPluginName } from "../../../launcher/config/plugin_config.ts";
import { expandPath } from "../../../lib/fs/paths.ts";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { getPackageName } from "../../../protocol/mcp_server.ts";
import { parseServerCommand } from "../command_line.ts";
import { createDraft, type ServerDraft } from "../server_draft.ts";
import { type ClientEntry, parseClientEntry, readEnvFile } from "./client_file.ts";
import { convertLocalEntry } from "./local_entry.ts";
import { isWordSequence } from "./plain_values.ts";
import { convertRemoteEntry, parseBridgeArguments } from "./remote_entry.ts";
import { createValueConverter, type ImportContext, type ValueConverter } from "./value_converter.ts";

/** Clients allow any name, such as `Brave Search` or `github.com/acme/search`. */
export const toServerName = (name: string): string => isPluginName(name) ? name : derivePluginName(name);

function convertServer(
  entry: ClientEntry,
  workspaceDirectory: string,
  converter: ValueConverter,
): JsonObject {
  const { expandPathVariables, draft } = converter;
  const url = entry.url ?? entry.serverUrl;
  if (url && !(entry.command && entry.type === "stdio")) {
    return convertRemoteEntry({ ...entry, url }, converter);
  }
  if (!entry.command) throw new Error('It has neither "command" nor "url".');
  const resolvePath = (path: string) => expandPath(expandPathVariables(path), workspaceDirectory);
  const server = parseServerCommand(expandPathVariables(entry.command), entry.args);
  const env = { ...entry.envFile && readEnvFile(resolvePath(entry.envFile)), ...entry.env, ...server.env };
  if ("package" in server && getPackageName(server.package) === "mcp-remote") {
    return convertRemoteEntry(parseBridgeArguments(server.args, env, draft.notes), converter);
  }
  if (entry.cwd) {
    draft.notes.push("A sandbox has its own working directory, so cwd only resolved relative arguments.");
  }
  return convertLocalEntry({ ...server, env }, resolvePath(entry.cwd ?? "."), converter);
}

/** Converts one server of a client's file. Neither the draft nor an error contains a secret of `raw`. */
export function convertClientEntry(name: string, raw: unknown, context: ImportContext): ServerDraft {
  const entry = parseClientEntry(raw);
  const draft = createDraft(name);
  draft.entry = convertServer(entry, context.workspaceDirectory, createValueConverter(draft, context));
  if (entry.disabled || entry.enabled === false) draft.entry.enabled = false;
  const ignoredKeys = entry.ignoredKeys.filter(isWordSequence);
  if (ignoredKeys.length > 0) draft.notes.push(`These keys were not imported: ${ignoredKeys.join(", ")}.`);
  return draft;
}
