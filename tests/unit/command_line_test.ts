import assert from "node:assert/strict";
import { createProgram } from "../../src/cli/program.ts";

/** Parses `args`, and returns the options and arguments of the selected command without running it. */
async function parseArguments(...args) {
  const program = createProgram().hook("preAction", (_, command) => {
    throw { parsed: [command.opts(), ...command.args] };
  });
  return await program.parseAsync(args, { from: "user" }).catch((error) =>
    error.parsed ?? Promise.reject(error)
  );
}

Deno.test("a repeated --extension accumulates, and the last of any other repeated option applies", async () => {
  assert.deepEqual(await parseArguments(..."chat -e a --extension=b=c -n no -nhi".split(" ")), [
    { extension: ["a", "b=c"], nonInteractive: "hi" },
  ]);
});

Deno.test("an option's value is never parsed as an option or a command", async () => {
  for (const prompt of ["", "-", "--", "--help", "--version", "-V?", "--config", "-5 + 3?", "help", "a\nb"]) {
    assert.deepEqual(await parseArguments("chat", "-n", prompt), [{ nonInteractive: prompt }]);
    assert.deepEqual(await parseArguments("chat", `--non-interactive=${prompt}`), [{
      nonInteractive: prompt,
    }]);
  }
});

Deno.test("a usage error names the error and the help command, and quotes no possible password", async () => {
  const expectedMessages = {
    "user": /unknown command 'user'\n\(Did you mean users\?\)\n"bulkhead --help"/,
    "users constructor": /unknown command 'constructor'\n"bulkhead users --help"/,
    "users add bob --admn":
      /unknown option '--admn'\n\(Did you mean --admin\?\)\n"bulkhead users add --help"/,
    "users add bob --password=it's\nsecret": /unknown option '--password'\n/,
    "users add bob -psecret": /unknown option '-p'\n/,
    "users add bob --admin=secret": /unknown option '--admin'\n/,
    "--name secret tokens create bob": /unknown option '--name'\n/,
    "chat -n": /--non-interactive <prompt>' argument missing/,
    "users add": /missing required argument 'name'/,
    "users add bob secret": /too many arguments\n"bulkhead users add --help" shows the usage\.$/,
  };
  for (const [line, expected] of Object.entries(expectedMessages)) {
    const { message } = await parseArguments(...line.split(" ")).then(assert.fail, (error) => error);
    assert.match(message, expected);
    assert.doesNotMatch(message, /secret/);
  }
});
