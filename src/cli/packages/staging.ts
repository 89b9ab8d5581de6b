/** Prepares a package in a temporary directory. Nothing here runs its code or changes the home. */
import { readManifest } from "../../launcher/discovery/manifest.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { containsPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import { printLines, type Session } from "../session.ts";
import { fetchGit } from "./git.ts";
import { readDeclaredImports } from "./npm/declared_imports.ts";
import { prepareDependencies } from "./npm/dependencies.ts";
import { lockDependencies } from "./npm/lock.ts";
import { fetchNpm } from "./npm/npm.ts";
import { getRequestedPermissions } from "./requested_permissions.ts";
import { copyPackage } from "./snapshots.ts";
import type { Source } from "./source.ts";

async function fetchSource(session: Session, source: Source): Promise<string> {
  if (source.kind !== "directory") {
    const path = session.createTempDirectory("fetched");
    return await session.runStep(
      `Fetching ${source.text}`,
      (progress) =>
        source.kind === "git" ? fetchGit(source, path, progress) : fetchNpm(source, path, progress),
    );
  }
  const { home, configFile } = session.hostPaths;
  const directory = source.text;
  if (!statPath(directory)?.isDirectory) {
    throw new Error(`${directory} is not a directory. For a package on a registry, write npm:NAME.`);
  }
  const protectedPath = [home, resolveRealPath(configFile)].find((path) => containsPath(directory, path));
  if (protectedPath) {
    throw new Error(`${directory} contains ${protectedPath}, which the plugin could then read in its copy.`);
  }
  return directory;
}

/** Prints the dependencies that a sandbox will not be able to import. */
export function reportUnavailableImports(directory: string): void {
  const { unavailable } = readDeclaredImports(directory);
  if (unavailable.length === 0) return;
  printLines(
    `Omitted, because they are neither on npm nor in the plugin's directory: ${unavailable.join(", ")}`,
  );
}

/** Fetches the package, checks its manifest, copies it and locks its dependencies. */
export async function stagePackage(session: Session, source: Source) {
  const fetched = await fetchSource(session, source);
  const directory = session.createTempDirectory("package");
  try {
    const manifest = readManifest(fetched);
    if (!manifest) {
      throw new Error(
        `${fetched} has no plugin.json with "extensions": { "bulkhead": { "entry": "./mod.ts" } }.`,
      );
    }
    const requested = getRequestedPermissions(manifest);
    await copyPackage(fetched, directory);
    reportUnavailableImports(directory);
    if (hasNpmDependencies(directory)) {
      await session.runStep(
        "Locking dependencies",
        (progress) => lockDependencies(directory, session.createTempDirectory("lock"), progress),
      );
    }
    return { directory, name: manifest.name, version: manifest.version, requested };
  } catch (error) {
    // Replace temporary paths with the source, which the operator can recognize.
    throw new Error(getErrorMessage(error).replaceAll(directory, source.id).replaceAll(fetched, source.id));
  }
}

const hasNpmDependencies = (directory: string) => Object.keys(readDeclaredImports(directory).npm).length > 0;

/** Fills the cache, so that the plugin then starts with no network. */
export async function fetchDependencies({ hostPaths, runStep }: Session, directory: string): Promise<void> {
  if (hasNpmDependencies(directory)) {
    await runStep(
      "Fetching dependencies",
      (progress) => prepareDependencies(directory, hostPaths.cache, progress),
    );
  }
}
