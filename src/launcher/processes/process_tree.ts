/**
 * The child processes of a `command` server. It leads a process group, which seccomp keeps them from leaving, so the
 * group's id finds them all.
 * @module
 */

/**
 * Kills the group `groupId` when the result is disposed of, or when the launcher dies. `PR_SET_PDEATHSIG` is not
 * inherited by children, so a shell outside the sandbox waits for the end of a pipe that only the launcher holds.
 */
export function superviseProcessGroup(groupId: number): AsyncDisposable {
  const shell = new Deno.Command("/bin/sh", {
    args: ["-c", `read -r line; kill -s KILL -- -${groupId}`],
    clearEnv: true,
    stdin: "piped",
    stdout: "null",
    stderr: "null",
    detached: true,
  }).spawn();
  return {
    async [Symbol.asyncDispose]() {
      await shell.stdin.close().catch(() => {});
      await shell.status;
    },
  };
}
