import { SYSTEM_CLOCK, waitForDelay } from "../../lib/async/clock.ts";
import { stripNpmPathPadding } from "../../protocol/npm_path_padding.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";

const MAX_LINE_LENGTH = 4096;
/** A delay between reads bounds the launcher's CPU use, and the full pipe then slows the plugin. */
const READ_DELAY_MS = 2;
const LINES_PER_DELAY = 1000;

function truncateLine(raw: string): string {
  const line = stripNpmPathPadding(raw);
  const truncated = truncateCodePoints(line, MAX_LINE_LENGTH);
  return truncated === line ? line.replace(/\r$/, "") : `${truncated} [line truncated]`;
}

/** Passes each line of a sandbox's output to `write`. It redacts first, since truncation could split a secret. */
export async function readLines(
  chunks: AsyncIterable<string>,
  write: (line: string) => void,
  redactSecrets = (line: string) => line,
): Promise<void> {
  let pending = "";
  for await (const chunk of chunks) {
    const lines = (pending + chunk).split("\n");
    // Long enough to detect that a line of surrogate pairs exceeds the limit.
    pending = lines.pop()!.slice(0, 2 * MAX_LINE_LENGTH + 1);
    for (const line of lines) write(truncateLine(redactSecrets(line)));
    await waitForDelay(SYSTEM_CLOCK, READ_DELAY_MS * (1 + lines.length / LINES_PER_DELAY));
  }
  if (pending !== "") write(truncateLine(redactSecrets(pending)));
}
