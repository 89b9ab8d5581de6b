import type { Command } from "@commander-js/extra-typings";
import { resolveDevelopmentConfig } from "../authoring/development_config.ts";
import { printLines, runInSession } from "../session.ts";
import { dryRunPlugin } from "../packages/dry_run.ts";
import { addAuthorOptions, type GetHostPaths } from "../options.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  addAuthorOptions(command).action((path, options) =>
    runInSession(getHostPaths(), async (session) => {
      const pluginConfig = await resolveDevelopmentConfig(session, path, options);
      const log = await dryRunPlugin(session, pluginConfig);
      if (log) console.error(log.trimEnd());
      printLines(`${pluginConfig.name} is valid, and loads in a sandbox.`);
    })
  );
}
