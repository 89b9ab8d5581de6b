import type { Command } from "@commander-js/extra-typings";
import { loadModelsConfig } from "../../launcher/config/load_config.ts";
import { getHostEnvironment } from "../../launcher/policy/host_environment.ts";
import { runTask } from "../../launcher/processes/task.ts";
import { buildModelCheckCommand } from "../../launcher/processes/trusted_commands.ts";
import type { GetHostPaths } from "../options.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  command.command("check").description(
    "send one tool-calling request to each model, and report what is wrong",
  )
    .argument("[name]", "check only this entry of models")
    .action(async (name) => {
      const hostPaths = getHostPaths();
      const models = await loadModelsConfig(hostPaths);
      if (models.length === 0) {
        throw new Error(`${hostPaths.configFile} has no model. Add a "models:" section.`);
      }
      const selected = models.filter(({ key }) => key === (name ?? key));
      if (selected.length === 0) {
        throw new Error(
          `No model is named "${name}". config.yaml has: ${models.map(({ key }) => key).join(", ")}.`,
        );
      }
      const checkCommand = buildModelCheckCommand(getHostEnvironment(hostPaths), selected);
      Deno.exitCode = await runTask(hostPaths, checkCommand, selected);
    });
}
