import assert from "node:assert/strict";

/** Resolves to the trimmed standard output, and rejects with the standard error if `program` fails. */
export async function runProgram(program, args, options = {}) {
  const { success, stdout, stderr } = await new Deno.Command(program, { args, cwd: "/", ...options })
    .output();
  assert(success, `${program} failed: ${new TextDecoder().decode(stderr)}`);
  return new TextDecoder().decode(stdout).trim();
}
