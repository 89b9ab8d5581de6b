/** The lock of a plugin's npm dependencies: Deno's own format, reduced to its npm part. */
import { join } from "node:path";
import { readJsonFile } from "../../../launcher/discovery/json_file.ts";
import { isObject, type JsonObject } from "../../../lib/json/parse.ts";
import type { ProgressOptions } from "../../run_program.ts";
import { readDeclaredImports } from "./declared_imports.ts";
import { parsePinnedVersion, readRegistryLines, runDenoInstall } from "./npm.ts";

type Imports = Record<string, string>;

interface Lock {
  version: string;
  /** From `npm:name@range` to the version chosen for it. */
  specifiers: JsonObject;
  /** By `name@version`. */
  npm: JsonObject;
}

export const LOCK_FILE = "deno.lock";
const LOCK_VERSION = "5";
/** `>=1 <3` or `1 || 2`: `package.json` accepts such a range, and an import map does not. */
const COMPOUND_RANGE = /[<>=| ]/;
/** Deno unpacks a package at a path derived from its key, so `../../x@1.0.0` would write outside the cache. */
const PACKAGE_KEY = /^(?!.*\.\.)(@[^/\\]+\/)?[^./\\][^/\\]*@[^/\\]+$/s;

/** The lock in `directory`, or an empty one. The omitted sections could make Deno fetch from anywhere. */
export function readLock(directory: string): Lock {
  const path = join(directory, LOCK_FILE);
  const { version = LOCK_VERSION, specifiers = {}, npm = {} } = readJsonFile(path) ?? {};
  if (version !== LOCK_VERSION || !isObject(specifiers) || !isObject(npm)) {
    throw new Error(
      `${path}: not a lock of version ${LOCK_VERSION}; delete it, and run "deno install" there`,
    );
  }
  const invalidKey = Object.keys(npm).find((key) => !PACKAGE_KEY.test(key));
  if (invalidKey !== undefined) {
    throw new Error(`${path}: ${JSON.stringify(invalidKey)} is not an npm package's name`);
  }
  const pins = Object.entries(specifiers).filter(([specifier]) => specifier.startsWith("npm:"));
  return { version, specifiers: Object.fromEntries(pins), npm };
}

const filterImports = (imports: Imports, isCompound: boolean): Imports =>
  Object.fromEntries(
    Object.entries(imports).filter(([, target]) => COMPOUND_RANGE.test(target) === isCompound),
  );

/** Completes `pinned` as the lock in `workDirectory`, and fetches its packages from the operator's registries only. */
export async function resolveLock(
  workDirectory: string,
  imports: Imports,
  pinned: Lock,
  progress: ProgressOptions,
  ...flags: string[]
): Promise<void> {
  const registries = [Deno.env.get("NPM_CONFIG_REGISTRY") ?? "", ...readRegistryLines()]
    .flatMap((text) => URL.parse(text.replace(/^.*registry\s*=/, ""))?.origin ?? []);
  const isForeignTarball = (key: string, value: unknown) =>
    key === "tarball" && !registries.includes(URL.parse(String(value))?.origin ?? "");
  // Naming the pins as the last known dependencies makes Deno drop those that are no longer among them.
  const lock = { ...pinned, workspace: { dependencies: Object.keys(pinned.specifiers) } };
  const text = JSON.stringify(lock, (key, value) => isForeignTarball(key, value) ? undefined : value);
  await Deno.writeTextFile(join(workDirectory, LOCK_FILE), text);
  await runDenoInstall(
    workDirectory,
    filterImports(imports, false),
    { dependencies: filterImports(imports, true) },
    progress,
    ...flags,
  );
}

/** Writes the lock of a snapshot, keeping the versions that its author pinned. `workDirectory` is an empty directory. */
export async function lockDependencies(
  directory: string,
  workDirectory: string,
  progress: ProgressOptions,
): Promise<void> {
  await resolveLock(
    workDirectory,
    readDeclaredImports(directory).npm,
    readLock(directory),
    progress,
    "--lockfile-only",
  );
  // Renaming replaces a symbolic link, where writing would follow it.
  await Deno.rename(join(workDirectory, LOCK_FILE), join(directory, LOCK_FILE));
}

/** The imports and the text of the lock that a sandbox runs with, given the complete `lock`. */
export function createSandboxLock(declared: Imports, lock: Lock): { imports: Imports; lock: string } {
  const imports = { ...declared };
  const specifiers = { ...lock.specifiers };
  for (const [name, target] of Object.entries(filterImports(declared, true))) {
    const prefix = target.slice(0, target.lastIndexOf("@") + 1);
    const [pin, ...others] = Object.entries(lock.specifiers).filter(([key]) => key.startsWith(prefix));
    if (!pin || others.length > 0) {
      throw new Error(`Cannot tell which version "${name}" means; give it a range such as ^1.2.3`);
    }
    imports[name] = prefix + parsePinnedVersion(pin[1]);
    specifiers[imports[name]] = pin[1];
  }
  // With `scripts`, every start would log advice on how to turn install scripts on.
  const omitScripts = (key: string, value: unknown) => key === "scripts" ? undefined : value;
  return { imports, lock: JSON.stringify({ ...lock, specifiers }, omitScripts) };
}
