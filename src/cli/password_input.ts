import { createInterface } from "node:readline";
import process from "node:process";
import { throwIfInvalid } from "../protocol/http/account_errors.ts";
import { getPasswordError } from "../protocol/http/account_rules.ts";

function validatePassword(password: string): string {
  throwIfInvalid(getPasswordError(password));
  return password;
}

/** Calls `prompt` with a function that reads one line from the terminal. */
async function promptWithoutEcho(
  prompt: (readHiddenLine: (question: string) => Promise<string>) => Promise<string>,
): Promise<string> {
  // With no output stream, readline edits the line without echoing it.
  const terminal = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
  const lines = terminal[Symbol.asyncIterator]();
  try {
    return await prompt(async (question) => {
      process.stderr.write(question);
      const { value, done } = await lines.next();
      process.stderr.write("\n");
      if (done) throw new Error("Cancelled.");
      return value;
    });
  } finally {
    terminal.close();
  }
}

function promptForPassword(): Promise<string> {
  if (!Deno.stdin.isTerminal()) {
    throw new Error("There is no terminal to ask for the password. Pipe it in, with --password-stdin.");
  }
  return promptWithoutEcho(async (readHiddenLine) => {
    const password = validatePassword(await readHiddenLine("Password: "));
    if (await readHiddenLine("Repeat the password: ") !== password) throw new Error("The passwords differ.");
    return password;
  });
}

/** Reads a connection's secret from a prompt on a terminal, and otherwise from standard input. */
export function readSecret(): Promise<string> {
  if (!Deno.stdin.isTerminal()) return new Response(Deno.stdin.readable).text();
  return promptWithoutEcho((readHiddenLine) => readHiddenLine("Secret: "));
}

/** Reads and validates a new password. It is never a command-line argument, which `ps` would show. */
export async function readPassword(fromStdin: boolean | undefined): Promise<string> {
  if (!fromStdin) return await promptForPassword();
  const text = await new Response(Deno.stdin.readable).text();
  if (/[\0\ufffd]/.test(text)) throw new Error("The password on standard input is not UTF-8 text.");
  return validatePassword(text.replace(/\r?\n$/, ""));
}
