/** The command tree. Each top-level command has a file in `commands/` that exports `defineCommand`. */
import { resolve } from "node:path";
import { Command, type CommanderError, type CommandUnknownOpts } from "@commander-js/extra-typings";
import manifest from "../../deno.json" with { type: "json" };
import { resolvePaths } from "../launcher/config/paths.ts";

const COMMAND_DESCRIPTIONS = {
  serve: "run the server",
  chat: "talk to the agent in this terminal",
  reload: "apply config changes to the running server",
  audit: "show what each process and plugin is allowed to do",
  models: "check the configured models",
  users: "manage accounts",
  tokens: "manage API tokens",
  connections: "list, save and remove credentials for outside services",
  secrets: "rotate the key that encrypts those credentials",
  events: "list who did what, newest first",
  usage: "show tokens, cost and calls",
  plugins: "install, upgrade, roll back, list, enable, disable and remove plugins",
  mcp: "add, import, list, enable, disable and remove MCP servers",
  backup: "write the database to a file",
  restore: "fill an empty database from a backup",
  new: "start a plugin from a template",
  dev: "serve a plugin, and reload it on save",
  check: "validate a plugin",
};

/** Commander quotes excess arguments and the value of an unknown option. Either may be a password. */
function redactUsageError({ code, message }: CommanderError): string {
  if (code === "commander.excessArguments") return "error: too many arguments";
  return code === "commander.unknownOption" ? message.replace(/'(--[^=]*|-.).*'/s, "'$1'") : message;
}

/** Adds the shared options, the `help` command and error handling to `command`. */
function configureCommand(
  command: CommandUnknownOpts,
  parentPath: string[],
  sharedOptions: { configFile?: string },
): void {
  const path = [...parentPath, command.name()];
  command
    .option("--config <file>", "use this file in place of config.yaml in Bulkhead's home")
    .on("option:config", (file: string) => sharedOptions.configFile = resolve(file))
    .version(manifest.version)
    .exitOverride((error) => {
      if (error.exitCode === 0 || error.code === "commander.help") throw error;
      throw new Error(`${redactUsageError(error)}\n"${path.join(" ")} --help" shows the usage.`);
    });
  if (command.commands.length === 0) return;
  command.hook("preSubcommand", async (_, subcommand) => {
    if (parentPath.length === 0 && subcommand.name() !== "help") {
      // A computed specifier keeps the other commands' modules out of the process, which has every permission.
      const specifier = `./commands/${subcommand.name()}.ts`;
      (await import(specifier)).defineCommand(subcommand, () => resolvePaths(sharedOptions));
    }
    configureCommand(subcommand, path, sharedOptions);
  });
  // Commander's own help command takes only one name, and does not run the hook that loads the command.
  command.helpCommand(false).command("help", { hidden: true }).argument("[names...]").action(
    async (names) => {
      await createProgram().parseAsync([...path.slice(1), ...names, "--help"], { from: "user" });
    },
  );
}

/** Parsing rejects with a `CommanderError` after it has printed the help or the version. */
export function createProgram(): Command {
  const program = new Command("bulkhead")
    .description("A secure runtime for an AI agent's tools, with a sandbox for every plugin and MCP server.")
    // Otherwise a parent command would parse a value such as the prompt in `chat -n --version` as its own option.
    .enablePositionalOptions()
    .configureOutput({
      writeOut: (text) => console.log(text.trimEnd()),
      writeErr: (text) => console.error(text.trimEnd()),
      // `main` prints the error, redacted and escaped.
      outputError: () => {},
    });
  for (const [name, description] of Object.entries(COMMAND_DESCRIPTIONS)) {
    program.command(name).description(description);
  }
  configureCommand(program, [], {});
  return program;
}
