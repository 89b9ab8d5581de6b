import type { Command } from "@commander-js/extra-typings";
import { addServer } from "../mcp/add_server.ts";
import { importServers } from "../mcp/import/import_servers.ts";
import { enableServer, printServers, removeServer, setServerEnabled } from "../mcp/manage_servers.ts";
import { appendValue, type GetHostPaths } from "../options.ts";
import { runInSession } from "../session.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  const addServerCommand = (name: string, description: string) =>
    command.command(name).description(description).argument("<name>", "its name in the config");

  addServerCommand("add", "try a server in a sandbox, and add it to the config")
    .argument(
      "<server...>",
      "npm:PACKAGE[@VERSION], a program or a URL, then arguments; put -- before any flags",
    )
    .option("--read <path>", "let it read this file or directory", appendValue)
    .option("--write <path>", "let it read and change this file or directory", appendValue)
    .option("--execute <path>", "let a program read and run this file or directory", appendValue)
    .option("--net <host[:port]>", "let it connect to this host", appendValue)
    .option("--data", "give each user's process a private directory")
    .option("--shared-store", "let users share the files of --write, although it has a connection")
    .option("--env <name=value>", "set a variable of a local server", appendValue)
    .option("--header <name:value>", "send this header to a remote server", appendValue)
    .option(
      "--connection <[variable=]name>",
      "use this connection; a local server gets its placeholder in the variable",
      appendValue,
    )
    .option("--origin <url>", "define the connection with this origin, if it is new", appendValue)
    .option("--bin <name>", "run this executable of the package")
    .option("--approve <tool>", "require approval for each call of this tool", appendValue)
    .action((name, words, options) =>
      runInSession(getHostPaths(), (session) => addServer(session, name, words, options))
    );
  command.command("import").description(
    "add the servers of Claude Desktop, Cursor or VS Code, without their secrets",
  )
    .argument("<file>", "claude_desktop_config.json, mcp.json or settings.json")
    .option("--only <name>", "import only this server; may be repeated", appendValue)
    .option("-y, --yes", "add the entries that it shows without asking, and grant nothing else")
    .action((file, options) =>
      runInSession(getHostPaths(), (session) => importServers(session, file, options))
    );
  command.command("list").description("list the servers, with their tools and what they were denied")
    .action(() => printServers(getHostPaths()));
  addServerCommand("enable", "try a server, and let it start")
    .action((name) => runInSession(getHostPaths(), (session) => enableServer(session, name)));
  addServerCommand("disable", "keep a server from starting")
    .action((name) => setServerEnabled(getHostPaths(), name, false));
  addServerCommand("remove", "take a server out of the config, and keep its data")
    .option("--purge", "also delete its data, for every user")
    .action((name, { purge = false }) => removeServer(getHostPaths(), name, purge));
}
