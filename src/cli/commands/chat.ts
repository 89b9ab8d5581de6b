import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { ensureHome } from "../../launcher/config/home.ts";
import { loadConfig } from "../../launcher/config/load_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { MIB } from "../../lib/units.ts";
import { addSourceOptions, type GetHostPaths, type SourceOptions } from "../options.ts";
import type { ClientOptions } from "../terminal/client_main.ts";
import { startServer } from "../start_server.ts";

interface ChatOptions extends SourceOptions {
  nonInteractive?: string;
  yes?: boolean;
  agent?: string;
  model?: string;
}

const CLIENT_ENTRY = new URL("../terminal/client_main.ts", import.meta.url);
const MAX_LOG_BYTES = 8 * MIB;

/** Log lines would interrupt the chat, so they go to a file, which is truncated above `MAX_LOG_BYTES`. */
async function openLog(hostPaths: HostPaths) {
  await ensureHome(hostPaths);
  const path = join(hostPaths.home, "chat.log");
  function writeLog(text: string): void {
    const isFull = (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES;
    (isFull ? writeFileSync : appendFileSync)(path, text, { mode: 0o600 });
  }
  return { path, writeLog };
}

async function runChat(hostPaths: HostPaths, options: ChatOptions): Promise<void> {
  const { nonInteractive: prompt, agent, model } = options;
  const log = prompt === undefined ? await openLog(hostPaths) : undefined;
  const running = await startServer({
    loadConfig: () => loadConfig(hostPaths, options),
    mode: log ? "interactive" : "headless",
    terminal: { preApproved: options.yes === true },
    trustProject: options.trustProjectExtensions,
    writeLog: log?.writeLog,
  });
  try {
    const { socket, notices, report } = running;
    const warnings = [
      ...notices,
      ...report.failed.flatMap((
        { name, consequences },
      ) => [`${name} did not load. /extensions says why.`, ...consequences]),
    ];
    const clientOptions: ClientOptions = {
      socket: socket!,
      prompt,
      agent,
      model,
      warnings,
      logFile: log?.path,
    };
    running.log.flush();
    const client = running.spawnClient(CLIENT_ENTRY, [JSON.stringify(clientOptions)]);
    // On a signal the client cancels its run and exits. The terminal sends Ctrl-C to it directly.
    let hasExited = false;
    const forwardSignal = (signal: Deno.Signal) => () => hasExited || client.kill(signal);
    Deno.addSignalListener("SIGINT", log ? () => {} : forwardSignal("SIGINT"));
    Deno.addSignalListener("SIGTERM", forwardSignal("SIGTERM"));
    Deno.addSignalListener("SIGHUP", forwardSignal("SIGTERM"));
    running.ended.catch(forwardSignal("SIGTERM"));
    Deno.exitCode = (await client.status).code;
    hasExited = true;
  } finally {
    await running.stop();
  }
  await running.ended;
}

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  addSourceOptions(command)
    .option(
      "-n, --non-interactive <prompt>",
      "print the answer to one prompt and exit; - reads it from standard input",
    )
    .option("--yes", "approve every tool call that needs approval")
    .option("--agent <name>", "use this agent of config.yaml")
    .option("--model <name>", "use this entry of models in config.yaml (default: the agent's model)")
    .action((options) => runChat(getHostPaths(), options));
}
