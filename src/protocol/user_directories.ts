/** The directories of a plugin with `isolation: per_user`. The launcher and the gateway must agree on them. */
import { basename, dirname, join } from "node:path";

/** No plugin name starts with ".", so this is outside every plugin's own directory. */
const USERS_DIRECTORY = ".users";

/** One path segment, in lower case because macOS ignores the case of file names. */
const USER_ID_PATTERN = /^[a-z0-9][a-z0-9_-]{0,63}$/;

/** Throws unless `userId` is safe as a directory name. */
export function assertUserId(userId: unknown): asserts userId is string {
  if (typeof userId === "string" && USER_ID_PATTERN.test(userId)) return;
  throw new Error(`The user id ${JSON.stringify(userId)} is invalid: it must match ${USER_ID_PATTERN}.`);
}

/** The parent of `PLUGIN/USER_ID` directories, for the plugin directories in `root`. */
export function getUsersRoot(root: string): string {
  return join(root, USERS_DIRECTORY);
}

/** Maps `ROOT/PLUGIN` to `ROOT/.users/PLUGIN/USER_ID`. Without `userId`, returns `pluginDirectory`. */
export function getUserDirectory(pluginDirectory: string, userId?: string): string {
  if (userId === undefined) return pluginDirectory;
  assertUserId(userId);
  return join(getUsersRoot(dirname(pluginDirectory)), basename(pluginDirectory), userId);
}
