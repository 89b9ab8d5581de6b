/** The imports that a plugin's `deno.json` and `package.json` declare. Deno is never given either file. */
import { join, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { isObject } from "../../../lib/json/parse.ts";
import { readJsonFile } from "../../../launcher/discovery/json_file.ts";

interface DeclaredImports {
  /** From a bare name to `npm:name@range`, perhaps with a subpath. */
  npm: Record<string, string>;
  /** From a bare name or prefix to a `file:` URL inside the plugin. */
  local: Record<string, string>;
  /** Names that a sandbox cannot import: from JSR, a URL, git or a path outside the plugin. */
  unavailable: string[];
}

/** No URL or path, which could remap one of the runtime's own modules. */
const BARE_NAME = /^[\w@#$~][^:\\\s]*$/;
/** Bulkhead supplies this name itself, and nothing of that name is fetched. */
const SDK_SPECIFIER = /^(npm:\/?)?bulkhead([@/]|$)/;
const NPM_SPECIFIER = /^npm:\/?(@[\w.-]+\/)?\w[\w.-]*(@[\w.*^~<>=|+ -]+)?(\/[\w./-]*)?$/;

function readStringEntries(path: string, key: string): [string, string][] | undefined {
  const file = readJsonFile(path);
  if (!file) return undefined;
  const table = file[key] ?? {};
  if (!isObject(table) || Object.values(table).some((value) => typeof value !== "string")) {
    throw new Error(`${path}: "${key}" must map names to strings`);
  }
  return Object.entries(table) as [string, string][];
}

/** In `package.json`, a range has neither a colon nor a slash; git, `file:` and `workspace:` specifiers do. */
const createSpecifier = (name: string, range: string) =>
  /[:/]/.test(range) ? range : `npm:${name}@${range.trim() || "*"}`;

export function readDeclaredImports(directory: string): DeclaredImports {
  const base = pathToFileURL(directory + sep).href;
  const entries = new Map([
    ...(readStringEntries(join(directory, "package.json"), "dependencies") ?? [])
      .map(([name, range]) => [name, createSpecifier(name, range)] as const),
    ...readStringEntries(join(directory, "deno.json"), "imports") ??
      readStringEntries(join(directory, "deno.jsonc"), "imports") ?? [],
  ]);
  const declared: DeclaredImports = { npm: {}, local: {}, unavailable: [] };
  for (const [name, target] of entries) {
    if (SDK_SPECIFIER.test(name)) continue;
    const url = target.startsWith("./") ? new URL(target, base).href : "";
    if (!BARE_NAME.test(name) || SDK_SPECIFIER.test(target)) declared.unavailable.push(name);
    else if (NPM_SPECIFIER.test(target)) declared.npm[name] = target;
    else if (url.startsWith(base)) declared.local[name] = url;
    else declared.unavailable.push(name);
  }
  return declared;
}
