/** The prompts, progress output, interrupt signal and temporary directory of one command. */
import { once } from "node:events";
import { join } from "node:path";
import { stdin } from "node:process";
import { createInterface } from "node:readline";
import type { HostPaths } from "../launcher/config/paths.ts";
import { removeDirectory } from "../lib/fs/directory_lock.ts";
import { escapeControlCharacters } from "../lib/text/escape.ts";
import type { ProgressOptions } from "./run_program.ts";

export interface Session {
  hostPaths: HostPaths;
  /** Aborts on Ctrl-C or SIGTERM. */
  signal: AbortSignal;
  /** Creates an empty, private directory that is removed when the command ends. */
  createTempDirectory(name: string): string;
  /** Shows `title`, followed by the progress that `work` reports. */
  runStep<Result>(title: string, work: (progress: ProgressOptions) => Promise<Result>): Promise<Result>;
  /** Resolves to true only if the user answers yes on a terminal. */
  confirm(question: string): Promise<boolean>;
}

export const APPLY_HINT = 'A running server applies this on "bulkhead reload".';

const SIGNALS = ["SIGINT", "SIGTERM"] as const;
const CLEAR_LINE = "\r\x1b[K";

/** Escapes line breaks too, so that a package's text cannot forge a line of a consent prompt. */
const escapeLine = (text: string) => escapeControlCharacters(text).replaceAll("\n", "\\n");
const writeStderr = (text: string) => Deno.stderr.writeSync(new TextEncoder().encode(text));

export function printLines(...lines: string[]): void {
  console.log(lines.map(escapeLine).join("\n"));
}

/** Requires stdout to be a terminal too, because the details that the user confirms are printed there. */
export const canPrompt = () => Deno.stdin.isTerminal() && Deno.stdout.isTerminal();

export async function requireConsent(session: Session, question: string): Promise<void> {
  if (await session.confirm(question)) return;
  throw new Error(
    `Nothing was changed.${canPrompt() ? "" : " There is no terminal to ask on: pass --yes to agree."}`,
  );
}

export async function runInSession(
  hostPaths: HostPaths,
  run: (session: Session) => Promise<void>,
): Promise<void> {
  const root = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-" }));
  const controller = new AbortController();
  const { signal } = controller;
  const abortSession = () => controller.abort(new Error("Interrupted. Nothing was changed."));
  for (const name of SIGNALS) Deno.addSignalListener(name, abortSession);
  try {
    await run({
      hostPaths,
      signal,
      createTempDirectory(name) {
        Deno.mkdirSync(join(root, name));
        return join(root, name);
      },
      async runStep(title, work) {
        const heading = `${escapeLine(title)}…`;
        const isTerminal = Deno.stderr.isTerminal();
        writeStderr(isTerminal ? heading : `${heading}\n`);
        try {
          return await work({
            signal,
            onProgress: (text) => isTerminal && writeStderr(`${CLEAR_LINE}${heading} ${text}`),
          });
        } finally {
          if (isTerminal) writeStderr("\n");
        }
      },
      async confirm(question) {
        if (!canPrompt()) return false;
        writeStderr(`${question} [y/N] `);
        for await (const line of createInterface({ input: stdin, signal })) {
          return /^\s*y(es)?\s*$/i.test(line);
        }
        writeStderr("\n");
        signal.throwIfAborted();
        return false;
      },
    });
  } finally {
    for (const name of SIGNALS) Deno.removeSignalListener(name, abortSession);
    await removeDirectory(root);
  }
}

/** For a launch, in which a plugin may hang until its timeout. Its child processes exit with this process. */
export async function awaitUnlessInterrupted<Result>(
  { signal }: Session,
  work: Promise<Result>,
): Promise<Result> {
  if (!signal.aborted) await Promise.race([work, once(signal, "abort")]);
  signal.throwIfAborted();
  return await work;
}
