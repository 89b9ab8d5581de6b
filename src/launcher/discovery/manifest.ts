import { join } from "node:path";
import * as z from "zod";
import { getErrorMessage } from "../../lib/errors.ts";
import { containsPath, statPath } from "../../lib/fs/paths.ts";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { createStrictObject, formatSchemaIssue } from "../../lib/json/zod_issue.ts";
import { isModuleName, MANIFEST_FILES } from "./file_names.ts";
import { readJsonFile } from "./json_file.ts";

export interface PackageManifest {
  name: string;
  version: string;
  /** Real paths, in the order in which they are installed. */
  entries: string[];
  /** Unvalidated. They are only a request: a config entry grants them, and its schema validates them. */
  permissions: JsonObject;
  /** Unvalidated definitions for `connections:`, by name. Each is also a request for its grant. */
  connections: JsonObject;
}

const NOT_AN_OBJECT = "must be an object";
const createNonEmptyStringSchema = (example: string) => {
  const error = `must be a non-empty string, such as "${example}"`;
  return z.string(error).regex(/\S/, error);
};

const manifestSchema = z.object({
  name: createNonEmptyStringSchema("notes"),
  version: createNonEmptyStringSchema("1.0.0"),
  extensions: z.object({
    bulkhead: createStrictObject({
      entry: z.unknown().default([]).transform((entry) => [entry].flat())
        .refine((entries) => entries.length > 0, 'must name a file, such as "./mod.ts"'),
      permissions: z.custom<JsonObject>(isObject, NOT_AN_OBJECT).default({}),
      connections: z.custom<JsonObject>(isObject, NOT_AN_OBJECT).default({}),
    }, NOT_AN_OBJECT),
  }, NOT_AN_OBJECT),
});

/** Returns the real path of an entry, or throws if it is invalid. */
function resolveEntry(root: string, entry: unknown): string {
  const throwEntryError = (reason: string): never => {
    throw new Error(`the entry ${JSON.stringify(entry)} ${reason}`);
  };
  if (typeof entry !== "string" || !entry.startsWith("./")) {
    return throwEntryError('must be a path that starts with "./"');
  }
  if (/[\\\0]/.test(entry)) {
    throwEntryError('must not contain a backslash or NUL; separate directories with "/"');
  }
  if (entry.split("/").includes("..")) throwEntryError('must not contain ".."');
  if (!isModuleName(entry)) throwEntryError("must be a .ts, .js or .mjs file");
  const path = join(root, entry);
  if (!statPath(path)) throwEntryError("does not exist");
  const realPath = Deno.realPathSync(path);
  if (!containsPath(root, realPath)) throwEntryError("leaves the package through a symbolic link");
  return Deno.statSync(realPath).isFile ? realPath : throwEntryError("is not a file");
}

function parsePackage(root: string, manifest: JsonObject): PackageManifest {
  const { data, error } = manifestSchema.safeParse(manifest);
  if (error) throw new Error(formatSchemaIssue(error, "the manifest").message);
  const { name, version, extensions: { bulkhead: { entry, permissions, connections } } } = data;
  const entries = entry.map((path) => resolveEntry(root, path));
  if (new Set(entries).size < entries.length) throw new Error("extensions.bulkhead.entry names a file twice");
  return { name, version, entries, permissions, connections };
}

/** Reads a directory's manifest. `undefined` if it has none, or only one for other hosts. */
export function readManifest(directory: string): PackageManifest | undefined {
  for (const file of MANIFEST_FILES) {
    const path = join(directory, file);
    const manifest = readJsonFile(path);
    if (manifest?.extensions === undefined) continue;
    if (isObject(manifest.extensions) && manifest.extensions.bulkhead === undefined) continue;
    try {
      return parsePackage(Deno.realPathSync(directory), manifest);
    } catch (error) {
      throw new Error(`${path}: ${getErrorMessage(error)}`);
    }
  }
  return undefined;
}
