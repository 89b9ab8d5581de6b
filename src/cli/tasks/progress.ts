const TERMINAL_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 5000;

/** Reports the row count on stderr: on one updated line for a terminal, otherwise as periodic lines. */
export function createProgressReporter(verb: string) {
  const isTerminal = Deno.stderr.isTerminal();
  const writeStderr = (text: string) => Deno.stderr.writeSync(new TextEncoder().encode(text));
  const formatRowCount = () => `${rowCount.toLocaleString("en")} ${rowCount === 1 ? "row" : "rows"}`;
  let rowCount = 0;
  let nextReportAt = 0;
  return {
    onRow(table: string): void {
      rowCount++;
      if (Date.now() < nextReportAt) return;
      nextReportAt = Date.now() + (isTerminal ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS);
      const line = `${verb} ${table}: ${formatRowCount()} so far`;
      writeStderr(isTerminal ? `\r\x1b[K${line}` : `${line}\n`);
    },
    /** Clears the line, and returns the formatted row count. */
    finish(): string {
      if (isTerminal) writeStderr("\r\x1b[K");
      return formatRowCount();
    },
  };
}
