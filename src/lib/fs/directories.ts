import { statPath, tryRead } from "./paths.ts";

/** Yields every entry under `directory` in a deterministic order, without following symbolic links. */
export function* walkDirectory(directory: string): Generator<Deno.DirEntry & { path: string }> {
  for (const entry of listDirectory(directory)) {
    const path = `${directory}/${entry.name}`;
    yield { ...entry, path };
    if (entry.isDirectory) yield* walkDirectory(path);
  }
}

/** Returns the entries sorted by name, or none if `directory` is missing or not a directory. */
export function listDirectory(directory: string): Deno.DirEntry[] {
  if (!statPath(directory)?.isDirectory) return [];
  return [...Deno.readDirSync(directory)].sort((a, b) => a.name < b.name ? -1 : 1);
}

/** Returns the paths of the directories in `directory`, or none if it cannot be read. */
export function listSubdirectories(directory: string): string[] {
  const entries = tryRead(listDirectory, directory) ?? [];
  return entries.filter(({ isDirectory }) => isDirectory).map(({ name }) => `${directory}/${name}`);
}

export async function createPrivateDirectory(path: string): Promise<void> {
  await Deno.mkdir(path, { recursive: true, mode: 0o700 });
}
