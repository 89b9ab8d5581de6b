import { createInterface } from "node:readline";
import { Readable } from "node:stream";

export interface ProgressOptions {
  /** Kills the program. */
  signal?: AbortSignal;
  /** Called with the progress of a download. */
  onProgress?(text: string): void;
}

const MAX_ERROR_LINES = 8;

/** Returns the program's stdout. If it fails, throws an error with `errorPrefix` and the end of its stderr. */
export async function runProgram(
  program: string,
  { errorPrefix, onLine, ...options }: Deno.CommandOptions & {
    errorPrefix: string;
    /** Called for each line of stderr. Returns true for progress output, which the error omits. */
    onLine?(line: string): boolean;
  },
): Promise<string> {
  options.signal?.throwIfAborted();
  let child: Deno.ChildProcess;
  try {
    child = new Deno.Command(program, { stdin: "null", stdout: "piped", stderr: "piped", ...options })
      .spawn();
  } catch (error) {
    throw error instanceof Deno.errors.NotFound
      ? new Error(`${errorPrefix}: ${program} is not installed`)
      : error;
  }
  const output = child.stdout.text();
  const errorLines: string[] = [];
  // readline also splits at the lone carriage return that ends each line of a progress meter.
  for await (const line of createInterface({ input: Readable.from(child.stderr) })) {
    if (line.trim() && !onLine?.(line)) errorLines.push(line);
  }
  const { success } = await child.status;
  options.signal?.throwIfAborted();
  if (!success) {
    throw new Error(
      [`${errorPrefix}:`, ...errorLines.slice(-MAX_ERROR_LINES)].join("\n  "),
    );
  }
  return await output;
}
