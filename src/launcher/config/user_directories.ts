/** Where the processes of `per_user` plugins keep files. Each root contains `PLUGIN/USER_ID` directories. */
import { join } from "node:path";
import { getUsersRoot } from "../../protocol/user_directories.ts";
import type { HostPaths } from "./paths.ts";

/** Contains the working directories of users' sandboxes, with Deno's `caches` and compiled code. */
export function getUserSandboxRoot({ run }: HostPaths): string {
  return join(run, "user-sandboxes");
}

export function listUserRoots(hostPaths: HostPaths): string[] {
  return [getUsersRoot(hostPaths.data), getUserSandboxRoot(hostPaths)];
}
