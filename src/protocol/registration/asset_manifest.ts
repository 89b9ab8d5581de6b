/** The rules of `ui_manifest.json` and the files that it lists. */
import { assertCondition, getErrorMessage } from "../../lib/errors.ts";
import { isObject } from "../../lib/json/parse.ts";
import { isWithinByteLimit } from "../../lib/text/length.ts";
import { KIB, MIB } from "../../lib/units.ts";

export const MAX_MANIFEST_BYTES = 64 * KIB;
const MAX_ASSET_BYTES = 4 * MIB;
const MAX_TOTAL_BYTES = 16 * MIB;
const MAX_FILES = 256;
const MAX_PATH_LENGTH = 512;

const UNSUPPORTED_MANIFEST = "Unsupported browser asset manifest; expected schema_version 1";
const INVALID_PATHS = "Browser manifest must list unique asset paths";
export const ASSET_TOO_LARGE = "Browser asset size limit exceeded";
export const JAVASCRIPT_CONTENT_TYPE = "text/javascript";

const CONTENT_TYPES = new Map(Object.entries({
  js: JAVASCRIPT_CONTENT_TYPE,
  mjs: JAVASCRIPT_CONTENT_TYPE,
  css: "text/css",
  json: "application/json",
  map: "application/json",
  wasm: "application/wasm",
  png: "image/png",
  jpg: "image/jpeg",
  jpeg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
  svg: "image/svg+xml",
  ico: "image/x-icon",
  woff: "font/woff",
  woff2: "font/woff2",
  ttf: "font/ttf",
  otf: "font/otf",
}));

/** Keys are in sorted order, because the revision is a hash of the JSON. */
export interface AssetManifest {
  entry: string;
  files: string[];
  schema_version: 1;
}

export function getContentType(path: string): string | undefined {
  return CONTENT_TYPES.get(/\.([^./]+)$/.exec(path)?.[1] ?? "");
}

export function isAssetPath(path: unknown): path is string {
  return typeof path === "string" && path.length <= MAX_PATH_LENGTH &&
    path.split("/").every((segment) => /^[\w-][\w.-]*$/.test(segment));
}

/** Returns `total + size`, or throws if the file at `path` or the sum exceeds its limit. */
export function addAssetSize(total: number, path: string, size: number): number {
  assertCondition(size <= MAX_ASSET_BYTES, ASSET_TOO_LARGE, `${path} exceeds ${MAX_ASSET_BYTES / MIB} MiB`);
  assertCondition(
    total + size <= MAX_TOTAL_BYTES,
    ASSET_TOO_LARGE,
    `the files together exceed ${MAX_TOTAL_BYTES / MIB} MiB`,
  );
  return total + size;
}

function parseDocument(text: string): unknown {
  try {
    // The source text distinguishes the integer 1 from 1.0.
    return JSON.parse(
      text,
      (key, value, { source }: { source?: string } = {}) => key === "schema_version" ? source : value,
    );
  } catch (error) {
    const cause = text.includes("\0") ? "save it as UTF-8, not UTF-16" : getErrorMessage(error);
    throw new TypeError(UNSUPPORTED_MANIFEST, { cause });
  }
}

export function parseAssetManifest(text: string): AssetManifest {
  assertCondition(
    isWithinByteLimit(text, MAX_MANIFEST_BYTES),
    ASSET_TOO_LARGE,
    `the manifest exceeds ${MAX_MANIFEST_BYTES / KIB} KiB`,
  );
  const document = parseDocument(text);
  // `JSON.parse` keeps the last of two keys silently. In valid JSON, a key is a string that a colon follows.
  const keys = [...text.matchAll(/("(?:[^"\\]|\\.)*")\s*(:)?/g)].filter((match) => match[2])
    .map((match): string => JSON.parse(match[1]!));
  assertCondition(new Set(keys).size === keys.length, "Duplicate browser manifest key");
  assertCondition(
    isObject(document) && Object.keys(document).sort().join() === "entry,files,schema_version",
    UNSUPPORTED_MANIFEST,
    "its keys must be exactly schema_version, entry and files",
  );
  const { entry, files } = document;
  assertCondition(document.schema_version === "1", UNSUPPORTED_MANIFEST);
  assertCondition(
    Array.isArray(files) && files.length >= 1 && files.length <= MAX_FILES,
    INVALID_PATHS,
    `files must list 1 to ${MAX_FILES} paths`,
  );
  for (const [index, path] of files.entries()) {
    assertCondition(
      isAssetPath(path),
      INVALID_PATHS,
      `${JSON.stringify(path)} is not a plain relative path in ASCII`,
    );
    assertCondition(files.indexOf(path) === index, INVALID_PATHS, `"${path}" is listed twice`);
  }
  assertCondition(
    typeof entry === "string" && files.includes(entry) && getContentType(entry) === JAVASCRIPT_CONTENT_TYPE,
    "Browser manifest entry must be a listed JavaScript module",
  );
  for (const path of files) {
    assertCondition(getContentType(path), "Unsupported browser asset file type", path);
  }
  return { entry, files, schema_version: 1 };
}
