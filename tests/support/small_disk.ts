/** A small tmpfs over a home, visible only to that home's commands, in a private mount namespace. */
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { shouldSkipSuite } from "./server.ts";
import { wrapCommands } from "./wrap_commands.ts";

const UNSHARE_FLAGS = ["--user", "--map-root-user", "--mount"];
const DISK_SIZE = "24m";

/** For a test's `ignore`. */
export const NO_MOUNT_NAMESPACE = shouldSkipSuite(
  "util-linux with unprivileged mount namespaces",
  spawnSync("unshare", [...UNSHARE_FLAGS, "nsenter", "--version"]).status === 0,
);

/** Moves the content of `home` to a tmpfs. Afterwards, change its files through `runShell` only. */
export async function mountSmallDisk(home) {
  const script = `cd "$1" && mount -t tmpfs -o size=${DISK_SIZE},mode=700 tmpfs "$1" && cp -R . "$1" && ` +
    "echo mounted && exec cat";
  // It keeps the namespace alive until its input closes.
  const holder = new Deno.Command("unshare", {
    args: [...UNSHARE_FLAGS, "sh", "-c", script, "sh", home.path],
    stdin: "piped",
    stdout: "piped",
  }).spawn();
  const output = holder.stdout.pipeThrough(new TextDecoderStream()).getReader();
  assert.equal((await output.read()).value, "mounted\n");
  await output.cancel();
  const enterArgs = [`--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials"];
  wrapCommands(home, ["nsenter", ...enterArgs, `--wd=${home.cwd}`]);

  function runShell(command, input = "") {
    const args = [...enterArgs, "sh", "-c", `cd "$1" && ${command}`, "sh", home.path];
    const { status, stdout, stderr } = spawnSync("nsenter", args, { input, encoding: "utf8" });
    assert.equal(status, 0, stderr);
    return stdout;
  }

  return {
    runShell,
    // The size bounds the write even if the mount were missing.
    fill: () => runShell(`head -c ${DISK_SIZE.toUpperCase()} /dev/zero 2>&1 >>filler | grep "No space left"`),
    free: () => runShell("rm filler"),
    async [Symbol.asyncDispose]() {
      await holder.stdin.close();
      await holder.status;
    },
  };
}
