import assert from "node:assert/strict";
import { createProgram } from "../../src/cli/program.ts";
import { captureOutput } from "../support/in_process_command.ts";

const parseCommandNames = (help) =>
  [...(help.split("Commands:")[1] ?? "").matchAll(/^ {2}(\S+)/gm)].map(([, name]) => name);

Deno.test("every command and subcommand prints its help, and runs no action", async () => {
  const visitedCommands = [];
  async function visitCommand(words) {
    const program = createProgram().hook("preAction", () => assert.fail(`${words.join(" ")} ran its action`));
    const { stdout: help, error } = await captureOutput(() =>
      program.parseAsync([...words, "--help"], { from: "user" })
    );
    assert.equal(error?.exitCode, 0, error?.message);
    assert.ok(help.startsWith(["Usage: bulkhead", ...words, "[options]"].join(" ")), help);
    assert.match(help, /--config <file>/);
    visitedCommands.push(words.join(" "));
    for (const name of parseCommandNames(help)) await visitCommand([...words, name]);
  }
  await visitCommand([]);
  for (const command of ["serve", "users add", "tokens revoke", "plugins upgrade"]) {
    assert.ok(visitedCommands.includes(command));
  }
});
