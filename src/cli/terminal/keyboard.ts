/** Reads input lines, with editing and history on a terminal. */
import { stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { createKeyStream, PASTED_NEWLINE } from "./paste.ts";

export type Keyboard = ReturnType<typeof createKeyboard>;

/** `readLine` and `readAnswer` resolve to `undefined` at the end of input. */
export function createKeyboard(onInterrupt: () => void) {
  const isTerminal = Deno.stdin.isTerminal() && Deno.stdout.isTerminal();
  const input = isTerminal ? createKeyStream() : stdin;
  const editor = createInterface({ input, output: stdout, terminal: isTerminal, prompt: "" });
  const bufferedLines: string[] = [];
  let resolveLine: ((line: string | undefined) => void) | undefined;
  let isClosed = false;

  editor.on("line", (line) => {
    const text = line.replaceAll(PASTED_NEWLINE, "\n");
    if (resolveLine) resolveLine(text);
    else bufferedLines.push(text);
  });
  editor.on("close", () => {
    isClosed = true;
    resolveLine?.(undefined);
  });
  editor.on("SIGINT", onInterrupt);
  // Ctrl-Z would stop this process alone, and leave the shell waiting for the launcher.
  editor.on("SIGTSTP", () => {});

  function clearLine(): void {
    editor.write(null, { ctrl: true, name: "e" });
    editor.write(null, { ctrl: true, name: "u" });
  }

  function waitForLine(prompt: string, initialText = ""): Promise<string | undefined> {
    if (isClosed) return Promise.resolve(undefined);
    if (isTerminal) {
      editor.setPrompt(prompt);
      editor.prompt(true);
      editor.write(initialText);
    }
    return new Promise((resolve) => {
      resolveLine = (line) => {
        resolveLine = undefined;
        editor.setPrompt("");
        if (line === undefined && isTerminal) stdout.write("\n");
        resolve(line);
      };
    });
  }

  /** Returns the next line, which may have been typed ahead. `initialText` prefills the editor. */
  const readLine = (prompt: string, initialText?: string) =>
    bufferedLines.length > 0 ? Promise.resolve(bufferedLines.shift()) : waitForLine(prompt, initialText);

  return {
    readLine,
    /** On a terminal, reads only a line started after `question` was shown, so type-ahead cannot answer it. */
    async readAnswer(question: string, signal: AbortSignal): Promise<string | undefined> {
      const cancelRead = () => resolveLine?.(undefined);
      signal.addEventListener("abort", cancelRead);
      if (isTerminal && !isClosed) clearLine();
      const line = await (isTerminal ? waitForLine : readLine)(question);
      signal.removeEventListener("abort", cancelRead);
      return line;
    },
    clearOrClose: () => isTerminal && editor.line !== "" ? clearLine() : editor.close(),
  };
}
