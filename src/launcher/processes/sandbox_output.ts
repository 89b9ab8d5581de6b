import type { Log } from "../../lib/log/log.ts";
import { createRateLimitedLog } from "../../lib/log/rate_limit.ts";
import { createRedactor } from "../../lib/text/redaction.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import { readLines } from "./output.ts";

/** What V8 prints when it aborts at its heap limit, which can come before the watchdog's. */
const OUT_OF_MEMORY = "Fatal JavaScript out of memory";
const OUTPUT_LINES_PER_SECOND = 250;
const LAST_OUTPUT_LINES = 12;

/** The returned function logs a sandbox's output until it ends, and keeps an MCP server's last lines in `lastOutput`. */
export function createOutputLogger(log: Log) {
  /** By name, so that crashing does not reset a plugin's rate limit. */
  const outputLogs = new Map<string, Log>();

  return async (child: Deno.ChildProcess, spec: PluginSpec, lastOutput: string[]) => {
    const { name, mcpServer } = spec;
    const output = outputLogs.getOrInsertComputed(
      name,
      () => createRateLimitedLog(log, name, OUTPUT_LINES_PER_SECOND),
    );
    const redactSecrets = createRedactor(spec.secrets);
    let isHeapExhausted = false;
    const logOutput = (stream: "stdout" | "stderr") =>
      readLines(child[stream].pipeThrough(new TextDecoderStream()), (line) => {
        isHeapExhausted ||= line.includes(OUT_OF_MEMORY);
        output.info(line, { plugin: name, stream });
        if (mcpServer && line && lastOutput.push(line) > LAST_OUTPUT_LINES) lastOutput.shift();
      }, redactSecrets);
    await Promise.all([logOutput("stdout"), logOutput("stderr")]);
    return { isHeapExhausted };
  };
}
