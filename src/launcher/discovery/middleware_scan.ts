import { walkDirectory } from "../../lib/fs/directories.ts";
import { statPath, tryRead } from "../../lib/fs/paths.ts";
import { NON_SOURCE_PATH } from "./file_names.ts";

const MODULE_PATH = /\.[cm]?[jt]sx?$/;

/**
 * Whether the code of the loose extension at `root` names `registerMiddleware`, or cannot be read. It is the only
 * evidence of middleware in an extension that fails before it has registered anything.
 */
export function mayRegisterMiddleware(root: string): boolean {
  const listModules = () =>
    [...walkDirectory(root)].filter(({ isFile }) => isFile).map(({ path }) => path)
      .filter((path) => MODULE_PATH.test(path) && !NON_SOURCE_PATH.test(path.slice(root.length)));
  const paths = statPath(root)?.isFile ? [root] : tryRead(listModules, root);
  return paths?.some((path) =>
    tryRead(Deno.readTextFileSync, path)?.includes("registerMiddleware") ?? true
  ) ?? true;
}
