/** `glob` and `grep` across volumes, within fixed bounds however much a backend lists. */
import { setImmediate } from "node:timers/promises";
import { mapConcurrently } from "../../lib/async/map_concurrently.ts";
import { MIB } from "../../lib/units.ts";
import { ensureTrailingSlash, listDirectChildren } from "../../protocol/virtual_files.ts";
import { PublicError } from "../../sdk/errors.ts";
import type { GrepMatch } from "../../sdk/types/backend.ts";
import { compileGlob } from "./glob.ts";
import { splitLines } from "./output.ts";
import type { Branch, Tree } from "./tree.ts";
import type { Volume } from "./volume.ts";

/** `items` are listed paths and matching lines. */
const SEARCH_LIMITS = { calls: 5000, items: 50_000, characters: 64 * MIB };
const MAX_SEARCH_MS = 30_000;
/** How long matching may block the event loop before it yields. */
const SLICE_MS = 5;

class SearchLimitError extends Error {}

/** The state of one search: its remaining budget and the paths that it skipped. */
export interface Search {
  glob(pattern: string, directory: string): AsyncGenerator<string>;
  /** `filter` is a glob for the files to look in. */
  grep(text: string, path: string, filter: string): AsyncGenerator<GrepMatch>;
  /** Why the results so far may be incomplete. */
  getWarnings(): string[];
}

function createPathMatcher(pattern: string, directory: string): (path: string) => boolean {
  const matches = compileGlob(pattern);
  if (!matches) throw new PublicError('The glob has a "{" with no "}".');
  const start = ensureTrailingSlash(directory).length;
  return (path) => matches(path.slice(start));
}

const getPathDepth = (path: string) => ensureTrailingSlash(path).split("/").length;

export function startSearch(tree: Tree): Search {
  const remaining = { ...SEARCH_LIMITS };
  const deadline = performance.now() + MAX_SEARCH_MS;
  let sliceEnd = 0;
  let isTruncated = false;
  let skippedCount = 0;
  let firstSkipReason = "";

  async function consumeBudget(limitName: keyof typeof SEARCH_LIMITS, amount = 1): Promise<void> {
    if (performance.now() > sliceEnd) {
      await setImmediate();
      sliceEnd = performance.now() + SLICE_MS;
    }
    tree.signal?.throwIfAborted();
    if ((remaining[limitName] -= amount) < 0 || sliceEnd > deadline) throw new SearchLimitError();
  }

  /** Skips `path` if `call` throws a `PublicError`, so that one unreadable file or mount does not fail the search. */
  async function callOrSkip<Result>(path: string, call: () => Promise<Result>): Promise<Result | undefined> {
    await consumeBudget("calls");
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof PublicError)) throw error;
      if (skippedCount++ === 0) firstSkipReason = `${path}: ${error.message}`;
    }
  }

  /** Follows only direct children, so a backend's listing cannot create a cycle. */
  async function* walkFiles(
    { volume, directory, containsPath }: Branch,
    maxDepth = Infinity,
  ): AsyncGenerator<string> {
    const listChildren = async (path: string) =>
      listDirectChildren(path, await callOrSkip(path, () => volume.ls(path)) ?? []);
    for (let level = [directory]; level.length > 0 && getPathDepth(level[0]!) < maxDepth;) {
      const listings = mapConcurrently(level, volume.maxConcurrentCalls, listChildren);
      level = [];
      for await (const children of listings) {
        // Sorted, so that offsets are stable between calls.
        for (const { path, isDir } of children.sort((a, b) => a.path < b.path ? -1 : 1)) {
          await consumeBudget("items");
          if (!containsPath(path)) continue;
          if (isDir) level.push(path);
          else yield path;
        }
      }
    }
  }

  async function* visitBranches<Item>(path: string, visit: (branch: Branch) => AsyncGenerator<Item>) {
    try {
      for (const branch of tree.getBranches(path)) yield* visit(branch);
    } catch (error) {
      if (!(error instanceof SearchLimitError)) throw error;
      isTruncated = true;
    }
  }

  /** The files in `branch` that satisfy `matches`, or the branch's own path if it has no children. */
  async function* listMatchingFiles(
    branch: Branch,
    matches: (path: string) => boolean,
  ): AsyncGenerator<string> {
    let isEmpty = true;
    for await (const path of walkFiles(branch)) {
      isEmpty = false;
      if (matches(path)) yield path;
    }
    if (isEmpty && tree.mayBeFile(branch.directory)) yield branch.directory;
  }

  async function* grepFiles(volume: Volume, paths: AsyncIterable<string>, text: string) {
    const readFile = async (path: string) => ({
      path,
      content: await callOrSkip(path, () => volume.read(path)) ?? "",
    });
    for await (const { path, content } of mapConcurrently(paths, volume.maxConcurrentCalls, readFile)) {
      await consumeBudget("characters", content.length);
      if (!content.includes(text)) continue;
      let line = 0;
      for (const candidate of splitLines(content)) {
        line++;
        if (!candidate.includes(text)) continue;
        await consumeBudget("items");
        yield { path, line, text: candidate };
      }
    }
  }

  return {
    glob(pattern, directory) {
      const matches = createPathMatcher(pattern, directory);
      const maxDepth = pattern.includes("**")
        ? Infinity
        : getPathDepth(directory) + pattern.split("/").length;
      return visitBranches(directory, async function* (branch) {
        const { glob } = branch.volume;
        // The pattern is relative to `directory`, so a nested mount is asked for all of its files.
        const isOwner = branch.directory === directory;
        const paths = glob
          ? await callOrSkip(branch.directory, () => glob(isOwner ? pattern : "**/*", branch.directory)) ?? []
          : walkFiles(branch, maxDepth);
        for await (const path of paths) {
          if (glob) await consumeBudget("items");
          if (branch.containsPath(path) && (glob && isOwner || matches(path))) yield path;
        }
      });
    },

    grep(text, root, filter) {
      const matches = createPathMatcher(filter.includes("/") ? filter : `**/${filter}`, root);
      return visitBranches(root, async function* (branch) {
        const { grep } = branch.volume;
        if (grep) {
          for (const match of await callOrSkip(branch.directory, () => grep(text, branch.directory)) ?? []) {
            await consumeBudget("items");
            if (branch.containsPath(match.path) && (match.path === root || matches(match.path))) yield match;
          }
          return;
        }
        yield* grepFiles(branch.volume, listMatchingFiles(branch, matches), text);
      });
    },

    getWarnings: () => [
      ...skippedCount > 0 ? [`[Could not search ${skippedCount} of the paths. ${firstSkipReason}]`] : [],
      ...isTruncated ? ["[The search was too large and stopped early. Give a narrower path.]"] : [],
    ],
  };
}
