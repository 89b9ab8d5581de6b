import { basename } from "node:path";
import type { Project } from "../launcher/discovery/trust.ts";
import type { TrustAnswer } from "../launcher/planner.ts";
import { escapeControlCharacters } from "../lib/text/escape.ts";

const ANSWERS: Record<string, TrustAnswer> = { y: "once", r: "remember", n: "skip", "\r": "skip" };
/** Esc, Ctrl-C and Ctrl-D. An arrow key arrives as Esc and more, and is ignored. */
const CANCEL_KEYS = ["\x1b", "\x03", "\x04"];
const MAX_LISTED_PATHS = 20;

/** Asks on the terminal whether a project's extensions may run. Throws if the user cancels. */
export async function promptForTrust(project: Project, paths: string[]): Promise<TrustAnswer> {
  const names = paths.slice(0, MAX_LISTED_PATHS).map((path) => `  ${JSON.stringify(basename(path))}`);
  if (paths.length > MAX_LISTED_PATHS) names.push(`  and ${paths.length - MAX_LISTED_PATHS} more`);
  Deno.stdin.setRaw(true);
  try {
    console.error(escapeControlCharacters([
      `This project has extensions in ${JSON.stringify(project.extensions)}:`,
      ...names,
      "They get no network or files, but can read and change your conversations and tool calls.",
      "Trust them?  [y] this once   [r] remember this project   [n] skip them   [Esc] quit",
    ].join("\n")));
    const buffer = new Uint8Array(16);
    while (true) {
      const length = await Deno.stdin.read(buffer);
      const keys = new TextDecoder().decode(buffer.subarray(0, length ?? 0)).toLowerCase();
      if (length === null || CANCEL_KEYS.includes(keys)) throw new Error("Start-up cancelled.");
      // One key, or a key and Enter: text that was typed ahead for the chat is no answer.
      const answer = ANSWERS[keys.match(/^(.)[\r\n]?$/s)?.[1] ?? ""];
      if (answer) return answer;
    }
  } finally {
    Deno.stdin.setRaw(false);
  }
}
