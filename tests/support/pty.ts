/** Runs `bulkhead` on a real pseudo-terminal, which `script` provides. */
import { stripVTControlCharacters } from "node:util";
import { isAnyProcessAlive, listChildProcesses } from "./launcher.ts";
import { waitUntil } from "./server.ts";
import { signalChild } from "./signal_child.ts";

const quoteShellWord = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

export function openTerminal(home, args, { env = {}, cwd = home.cwd } = {}) {
  const line = `stty cols 100 rows 40; exec ${home.argv(args).map(quoteShellWord).join(" ")}`;
  const child = new Deno.Command("script", {
    args: Deno.build.os === "darwin" ? ["-q", "/dev/null", "sh", "-c", line] : ["-qefc", line, "/dev/null"],
    cwd,
    env: { ...home.env, TERM: "xterm", SHELL: "/bin/sh", ...env },
    stdin: "piped",
    stdout: "piped",
    stderr: "inherit",
  }).spawn();
  const inputWriter = child.stdin.getWriter();
  let output = "";
  let searchOffset = 0;
  let status;
  const outputClosed = child.stdout.pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (text) => void (output += text) }));
  const terminal = {
    /** Resolves to `{ code }` once the command has ended and all its output has been read. */
    exited: outputClosed.then(async () => status = await child.status),
    typeKeys: (keys) => inputWriter.write(new TextEncoder().encode(keys)),
    /** Everything written so far, control sequences included. */
    getRawOutput: () => output,
    /** Everything written so far, as plain text. */
    getScreenText: () => stripVTControlCharacters(output).replaceAll("\r", ""),
    /** Waits for a match after the previous one, and returns it. */
    async waitForOutput(pattern) {
      const findMatch = () => pattern.exec(terminal.getScreenText().slice(searchOffset));
      await waitUntil(() => findMatch() || status, `${pattern}`, 60_000).catch(() => {});
      const match = findMatch();
      if (!match) throw new Error(`The terminal never showed ${pattern}:\n${terminal.getScreenText()}`);
      searchOffset += match.index + match[0].length;
      return match;
    },
    async [Symbol.asyncDispose]() {
      const commands = status ? [] : listChildProcesses(child.pid);
      // Closing the terminal sends SIGHUP to the command, which may write to its home until it exits.
      signalChild(child, "SIGKILL");
      await terminal.exited;
      await waitUntil(() => !isAnyProcessAlive(commands), "the command to end with its terminal");
      await inputWriter.close().catch(() => {});
    },
  };
  return terminal;
}
