import type { Command } from "@commander-js/extra-typings";
import { loadConfig } from "../../launcher/config/load_config.ts";
import { serveUntilStopped } from "../../launcher/reload/signals.ts";
import { addSourceOptions, createPortOption, type GetHostPaths } from "../options.ts";
import { startServer } from "../start_server.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  addSourceOptions(command).addOption(createPortOption())
    .option("--host <address>", "listen on this address")
    .action(async (options) => {
      await serveUntilStopped(
        await startServer({
          loadConfig: () => loadConfig(getHostPaths(), options),
          trustProject: options.trustProjectExtensions,
        }),
      );
    });
}
