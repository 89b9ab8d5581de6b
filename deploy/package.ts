/** Builds the release archive from the last commit, so that no stray file or secret in the checkout gets into it. */
import { join } from "node:path";
import project from "../deno.json" with { type: "json" };
import { runProgram } from "../src/cli/run_program.ts";
import { INSTALL_ROOT } from "../src/launcher/config/paths.ts";
import { getErrorMessage } from "../src/lib/errors.ts";

const RELEASE_PATHSPECS = [".", ":!tests", ":!.ci"];
const name = `${project.name}-${project.version}`;
const archive = join(INSTALL_ROOT, "dist", `${name}.tar.gz`);
const runGit = (...args: string[]) =>
  runProgram("git", { args, cwd: INSTALL_ROOT, errorPrefix: "Could not build the archive" });

try {
  const changes = await runGit("status", "--porcelain", "--", ...RELEASE_PATHSPECS);
  if (changes.length > 0) console.error("Uncommitted changes are left out of the archive.");
  await Deno.mkdir(join(INSTALL_ROOT, "dist"), { recursive: true });
  // Git's default would let the group write to whatever root unpacks.
  await runGit(
    "-c",
    "tar.umask=022",
    "archive",
    `--prefix=${name}/`,
    `--output=${archive}`,
    "HEAD",
    ...RELEASE_PATHSPECS,
  );
  console.log(archive);
} catch (error) {
  console.error(getErrorMessage(error));
  Deno.exit(1);
}
