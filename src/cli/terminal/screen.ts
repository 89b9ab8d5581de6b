/** All interactive output passes through here, so text from a model or a plugin cannot control the terminal. */
import { stdout } from "node:process";
import { styleText } from "node:util";
import { escapeControlCharacters } from "../../lib/text/escape.ts";

type Style = "dim" | "bold" | "red" | "yellow";

export type Screen = ReturnType<typeof createScreen>;

/** Escapes each character separately, so a control sequence that is split across chunks is escaped too. */
export function sanitizeForTerminal(text: string): string {
  return escapeControlCharacters(text.replaceAll("\r", ""));
}

export function createScreen() {
  const hasColor = Deno.stdout.isTerminal() && !Deno.noColor;
  let isMidLine = false;
  let leadSurrogate = "";

  function endLine(): void {
    if (isMidLine) stdout.write("\n");
    isMidLine = false;
    leadSurrogate = "";
  }

  return {
    writeChunk(chunk: string): void {
      const text = leadSurrogate + chunk;
      leadSurrogate = text.match(/[\ud800-\udbff]$/)?.[0] ?? "";
      const completeText = sanitizeForTerminal(text.slice(0, text.length - leadSurrogate.length));
      if (completeText !== "") isMidLine = !completeText.endsWith("\n");
      stdout.write(completeText);
    },
    writeLine(text: string, style?: Style): void {
      endLine();
      const sanitized = sanitizeForTerminal(text);
      stdout.write(
        `${style && hasColor ? styleText(style, sanitized, { validateStream: false }) : sanitized}\n`,
      );
    },
    endLine,
  };
}
