import { join } from "node:path";
import { type ProgressOptions, runProgram } from "../run_program.ts";

/** `info/attributes` overrides the package's `.gitattributes`, which could select a filter program to run. */
const GIT_ATTRIBUTES = "* -filter -text -ident -working-tree-encoding\n";
const GIT_CONFIG = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "gc.auto=0",
  "maintenance.auto=false",
];

/** Checks out one commit under the empty `workDirectory` and returns its path. No hook, filter or submodule runs. */
export async function fetchGit(
  { url, ref }: { url: string; ref: string },
  workDirectory: string,
  { signal, onProgress }: ProgressOptions,
): Promise<string> {
  const repository = join(workDirectory, "repository");
  const workTree = join(workDirectory, "files");
  await Deno.mkdir(join(repository, "info"), { recursive: true });
  await Deno.writeTextFile(join(repository, "info", "attributes"), GIT_ATTRIBUTES);
  await Deno.mkdir(workTree);
  const runGit = (...args: string[]) =>
    runProgram("git", {
      args: [...GIT_CONFIG.flatMap((setting) => ["-c", setting]), ...args],
      cwd: workTree,
      // All three are set, because inside the operator's git hook they would refer to another repository.
      env: {
        GIT_DIR: repository,
        GIT_WORK_TREE: workTree,
        GIT_INDEX_FILE: join(repository, "index"),
        // ssh is allowed because the operator's git config may rewrite https URLs to it.
        GIT_ALLOW_PROTOCOL: "https:file:ssh",
        GIT_TERMINAL_PROMPT: String(Deno.stdin.isTerminal()),
      },
      signal,
      errorPrefix: `Could not fetch ${ref} from ${url}`,
      onLine(line) {
        const percentage = /^Receiving objects: +(\d+%)/.exec(line)?.[1];
        if (percentage) onProgress?.(percentage);
        return /^(remote: )?\w+ (objects|deltas):/.test(line);
      },
    });
  await runGit("init", "--quiet", "--template=");
  await runGit("fetch", "--progress", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, ref);
  await runGit("read-tree", "--reset", "-u", "--no-recurse-submodules", "FETCH_HEAD");
  return workTree;
}
