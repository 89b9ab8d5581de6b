/** Recognizes the command lines by which MCP clients start servers. Errors never quote an argument. */
import { win32 } from "node:path";

export type ServerCommand =
  & { args: string[]; env: Record<string, string> }
  & ({ package: string; bin?: string } | { command: string });

const PACKAGE_RUNNER = /^(npx|bunx|pnpx|(?:pnpm|yarn) dlx|bun x|npm (?:exec|x))(?: |$)/;
const PACKAGE_NAME = /^(?:npm:)?((?:@\w[\w.-]*\/)?\w[\w.-]*(?:@[\w^~][\w.+-]*)?)$/;
/** They take no value, and do not change which package runs. */
const IGNORED_RUNNER_FLAG =
  /^(-y|-q|-s|--|--(yes(=true)?|quiet|silent|bun|no-install|prefer-online|prefer-offline|ignore-existing))$/;
const ADD_ADVICE = 'and add its executable with "bulkhead mcp add NAME PROGRAM --execute DIRECTORY"';
const UNCONFINABLE_PROGRAMS: [RegExp, string][] = [
  [
    /^(docker|docker-compose|podman|nerdctl)$/,
    "starts a container, which Bulkhead cannot confine. Add the server's npm package or its executable, " +
    'or run the container yourself with an HTTP transport and use "bulkhead mcp add NAME URL"',
  ],
  [
    /^(uvx|uv|pipx|poetry)$/,
    `installs packages when it starts, which a sandbox cannot. Install the server in a virtual environment, ${ADD_ADVICE}`,
  ],
  [
    /^(cmd|powershell|pwsh|wsl|ssh|sudo|env|npm|pnpm|yarn)$/,
    `starts another program, which Bulkhead cannot identify. Install the server on this host, ${ADD_ADVICE}`,
  ],
];

/** Also for a Windows path, such as `C:\nodejs\npx.cmd`. */
const getProgramName = (command: string) =>
  win32.basename(command).toLowerCase().replace(/\.(exe|cmd|bat|ps1)$/, "");

/** Splits a shell command that has only words and simple quotes. */
function splitWords(line: string): string[] {
  if (/[;&|<>`]|\$(?!\{)/.test(line) || !/^("[^"]*"|'[^']*'|[^"'])*$/.test(line)) {
    throw new Error(`Its command is a shell script. Install the server on this host, ${ADD_ADVICE}.`);
  }
  const words = line.match(/("[^"]*"|'[^']*'|[^\s"'])+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** Removes `cmd /c`, `sh -c` and `env`, and moves leading `NAME=VALUE` words to `env`. */
function unwrapCommand(words: string[], env: Record<string, string>): string[] {
  const [command = "", ...args] = words;
  const [, name, value] = /^([A-Za-z_]\w*)=(.*)$/s.exec(command) ?? [];
  if (name) env[name] = value!;
  const program = getProgramName(command);
  if (name || program === "env" && !args[0]?.startsWith("-")) return unwrapCommand(args, env);
  const scriptIndex = program === "cmd"
    ? args.findIndex((argument) => /^\/[ck]$/i.test(argument)) + 1
    : Number(/^(ba|z|da)?sh$/.test(program) && /^-[il]*c$/.test(args[0] ?? ""));
  if (scriptIndex === 0) return words;
  const script = args.slice(scriptIndex);
  return unwrapCommand(script.length === 1 ? splitWords(script[0]!) : script, env);
}

/** Parses what follows `npx` or its equivalent. */
function parseRunnerArguments(words: string[]): { package: string; bin?: string; args: string[] } {
  const args = [...words];
  const packages: string[] = [];
  while (args[0]?.startsWith("-")) {
    const flag = args.shift()!;
    if (flag === "-p" || flag === "--package") packages.push(args.shift() ?? "");
    else if (flag.startsWith("--package=")) packages.push(flag.slice("--package=".length));
    else if (!IGNORED_RUNNER_FLAG.test(flag)) {
      throw new Error(
        'Its package runner has an unsupported option. Use "bulkhead mcp add NAME npm:PACKAGE".',
      );
    }
  }
  const first = args.shift() ?? "";
  const name = PACKAGE_NAME.exec(packages[0] ?? first)?.[1];
  if (!name || packages.length > 1 || packages.length === 1 && !/^[\w.-]+$/.test(first)) {
    throw new Error(`It does not name one package on an npm registry. Install the server, ${ADD_ADVICE}.`);
  }
  if (args[0] === "--") args.shift();
  return { package: `npm:${name}`, bin: packages.length > 0 ? first : undefined, args };
}

/** Throws, with what to do instead, if the server cannot be confined. */
export function parseServerCommand(commandText: string, commandArgs: string[]): ServerCommand {
  const env: Record<string, string> = {};
  // Some clients accept a whole command line as the command.
  const commandWords = /^[\w.-]+\s/.test(commandText) ? splitWords(commandText) : [commandText];
  const [command = "", ...args] = unwrapCommand([...commandWords, ...commandArgs], env);
  if (command.startsWith("npm:")) return { ...parseRunnerArguments([command, ...args]), env };
  const program = getProgramName(command);
  const runner = PACKAGE_RUNNER.exec(`${program} ${args[0]}`)?.[1];
  if (runner) return { ...parseRunnerArguments(args.slice(runner.includes(" ") ? 1 : 0)), env };
  const reason = UNCONFINABLE_PROGRAMS.find(([pattern]) => pattern.test(program))?.[1];
  if (reason) throw new Error(`${program} ${reason}.`);
  if (!command) throw new Error("Its command is empty.");
  return { command, args, env };
}
