/** The JSON files in which Claude Desktop, Cursor and VS Code list their MCP servers. */
import { basename, dirname } from "node:path";
import { parseEnv } from "node:util";
import * as z from "zod";
import { readJsonFile } from "../../../launcher/discovery/json_file.ts";
import { statPath } from "../../../lib/fs/paths.ts";
import { isObject, type JsonObject } from "../../../lib/json/parse.ts";
import { decodeText } from "../../../lib/text/decode_text.ts";
import { MIB } from "../../../lib/units.ts";

/** Where each kind of file has its servers: `mcp.json`, `settings.json`, `.code-workspace` and `devcontainer.json`. */
const SERVER_PATHS = [
  ["mcpServers"],
  ["servers"],
  ["mcp", "servers"],
  ["mcp.servers"],
  ["settings", "mcp", "servers"],
  ["customizations", "vscode", "mcp", "servers"],
];

const scalarSchema = z.union([z.string(), z.number(), z.boolean()]).transform(String);
/** VS Code unsets a variable whose value is null. */
const mappingSchema = z.record(z.string(), scalarSchema.nullable()).nullish().transform((mapping) =>
  Object.fromEntries(
    Object.entries(mapping ?? {}).filter((pair): pair is [string, string] => pair[1] !== null),
  )
);
const textSchema = z.string().trim().nullish().transform((text) => text || undefined);

const entrySchema = z.object({
  type: textSchema,
  command: textSchema,
  args: z.array(scalarSchema).nullish().transform((args) => args ?? []),
  env: mappingSchema,
  envFile: textSchema,
  cwd: textSchema,
  url: textSchema,
  serverUrl: textSchema,
  headers: mappingSchema,
  auth: z.object({
    CLIENT_ID: textSchema,
    CLIENT_SECRET: textSchema,
    scopes: z.array(z.string()).optional(),
  }).optional(),
  disabled: z.boolean().optional(),
  enabled: z.boolean().optional(),
});

export type ClientEntry = z.output<typeof entrySchema> & { ignoredKeys: string[] };

/** An error names the key, and never quotes its value. */
export function parseClientEntry(raw: unknown): ClientEntry {
  if (!isObject(raw)) throw new Error("It is not a JSON object.");
  const { data, error } = entrySchema.safeParse(raw);
  if (error) throw new Error(`Its "${String(error.issues[0]!.path[0])}" has a value of the wrong type.`);
  return { ...data, ignoredKeys: Object.keys(raw).filter((key) => !Object.hasOwn(entrySchema.shape, key)) };
}

/** Returns each server's name and its unvalidated entry. */
export function readClientFile(path: string): [string, unknown][] {
  const file = readJsonFile(path);
  if (!file) throw new Error(`${path} does not exist.`);
  const servers = SERVER_PATHS.flatMap((keys) => {
    const section = keys.reduce<unknown>((value, key) => (value as JsonObject | undefined)?.[key], file);
    return isObject(section) ? Object.entries(section) : [];
  });
  if (servers.length > 0) return servers;
  throw new Error(`${path} has no servers under "mcpServers", "servers" or "mcp.servers".`);
}

/** The value of `${workspaceFolder}` in the file at `path`. */
export function getWorkspaceDirectory(path: string): string {
  const directory = dirname(path);
  return /^\.(vscode|cursor|devcontainer)$/.test(basename(directory)) ? dirname(directory) : directory;
}

export function readEnvFile(path: string): Record<string, string> {
  const info = statPath(path);
  if (!info?.isFile || info.size > MIB) {
    throw new Error(
      "Its envFile is not a file of at most 1 MiB on this host. Create it, or remove that key.",
    );
  }
  return parseEnv(decodeText(Deno.readFileSync(path))) as Record<string, string>;
}
