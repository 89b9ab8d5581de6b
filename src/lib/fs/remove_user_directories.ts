import { join } from "node:path";
import { getErrorMessage } from "../errors.ts";
import { listDirectory } from "./directories.ts";

/** Removes `ROOT/PLUGIN/USER_ID` for every plugin in each of `userRoots`, once the account is removed. */
export async function removeUserDirectories(userRoots: string[], userId: string): Promise<void> {
  const pluginDirectories = userRoots.flatMap((root) =>
    listDirectory(root).map(({ name }) => join(root, name))
  );
  // `userId` is compared with the entries, so an id from a backup never becomes a path.
  const paths = pluginDirectories.filter((directory) =>
    listDirectory(directory).some(({ name }) => name === userId)
  )
    .map((directory) => join(directory, userId));
  const errors: string[] = [];
  for (const path of paths) {
    await Deno.remove(path, { recursive: true }).catch((error) =>
      errors.push(`${path}: ${getErrorMessage(error)}`)
    );
  }
  if (errors.length > 0) {
    throw new Error(
      `The account is removed, but these directories remain; delete them:\n${errors.join("\n")}`,
    );
  }
}
