import type { Command } from "@commander-js/extra-typings";
import { formatTable } from "../../lib/text/table.ts";
import { createGrantOption, type GetHostPaths } from "../options.ts";
import { setPluginEnabled } from "../packages/enable_plugin.ts";
import { installPlugin } from "../packages/install.ts";
import { listPlugins } from "../packages/list_plugins.ts";
import { removePlugin } from "../packages/remove_plugin.ts";
import { rollBackPlugin } from "../packages/rollback.ts";
import { upgradePlugin } from "../packages/upgrade.ts";
import { runInSession } from "../session.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  const addPluginCommand = (name: string, description: string) =>
    command.command(name).description(description).argument("<name>", "its name in the config");

  command.command("install").description("copy a package into the home, and turn it on")
    .argument("<source>", "a directory, git+https://…[#REF], git+file://…[#REF] or npm:NAME[@VERSION]")
    .addOption(createGrantOption())
    .option("--name <name>", "install it under this name, in place of its own")
    .option("--inherit-data", "give it the data that another plugin left under this name")
    .action((source, options) =>
      runInSession(getHostPaths(), (session) => installPlugin(session, source, options))
    );
  addPluginCommand("upgrade", "fetch a plugin again, and keep the new version if it loads")
    .argument("[source]", "the same source with another #REF or @VERSION")
    .option("-y, --yes", "do not ask, and grant nothing new")
    .action((name, source, { yes = false }) =>
      runInSession(getHostPaths(), (session) => upgradePlugin(session, name, source, yes))
    );
  addPluginCommand("rollback", "restore the version that the last upgrade replaced")
    .option("-y, --yes", "do not ask, and grant nothing new")
    .action((name, { yes = false }) =>
      runInSession(getHostPaths(), (session) => rollBackPlugin(session, name, yes))
    );
  command.command("list").description("list the plugins in the config")
    .action(async () => console.log(formatTable(await listPlugins(getHostPaths()))));
  addPluginCommand("enable", "let a plugin start").action((name) =>
    setPluginEnabled(getHostPaths(), name, true)
  );
  addPluginCommand("disable", "keep a plugin from starting").action((name) =>
    setPluginEnabled(getHostPaths(), name, false)
  );
  addPluginCommand("remove", "take a plugin out of the config, and keep its data")
    .option("--purge", "also delete its data, for every user")
    .action((name, { purge = false }) => removePlugin(getHostPaths(), name, purge));
}
