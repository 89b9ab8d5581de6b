/** The slash commands of an interactive chat. */
import type { JsonObject } from "../../lib/json/parse.ts";
import { MIB } from "../../lib/units.ts";
import { createExampleArguments } from "../../protocol/http/example_arguments.ts";
import { type ExtensionStatus, listActiveKernelFeatures } from "../../protocol/http/extension_status.ts";
import type { ReloadReport } from "../../protocol/ipc/control.ts";
import type { ApiClient } from "./api.ts";
import { formatPreview, showRun, type Terminal } from "./run_view.ts";
import { sanitizeForTerminal, type Screen } from "./screen.ts";

interface SlashCommand {
  help: string;
  /** `argumentText` is the text after the command's name. */
  run(argumentText: string): unknown;
}

interface ToolListing {
  name: string;
  description: string;
  input_schema: JsonObject;
}

function showLists(screen: Screen, indent: string, lists: Record<string, string[]>): void {
  for (const [title, names] of Object.entries(lists)) {
    if (names.length > 0) screen.writeLine(`${indent}${title}: ${names.join(", ")}`);
  }
}

function showExtension(screen: Screen, extension: ExtensionStatus): void {
  const { name, scope, state, source, namespaces, tools, middleware, routes, error } = extension;
  screen.writeLine(`${name} (${state})`, "bold");
  showLists(screen, "  ", { scope: [scope], source: [source], namespaces, tools, middleware, routes });
  for (const process of extension.processes) {
    const user = process.username ?? process.user_id ?? "shared";
    const usage = `${Math.round(process.memory_bytes / MIB)} MB, ${Math.round(process.cpu_percent)}% CPU`;
    screen.writeLine(`  process ${process.pid} (${user}): ${usage}`);
  }
  if (extension.restarts > 0) {
    screen.writeLine(`  restarts: ${extension.restarts} (${extension.last_exit})`, "yellow");
  }
  if (error !== null) screen.writeLine(`  failed to load: ${error}`, "red");
  if (extension.needs_reload) {
    screen.writeLine("  needs /reload: it registered middleware or a route late", "yellow");
  }
}

function showKernelStatus(screen: Screen, { kernel }: ExtensionStatus): void {
  const features = listActiveKernelFeatures(kernel).join(", ") || "inactive";
  if (kernel.inactive_reason === null) screen.writeLine(`Kernel confinement: ${features}`, "dim");
  else screen.writeLine(`Kernel confinement: ${features} (${kernel.inactive_reason})`, "yellow");
  showLists(screen, "  ", { "not enforced by the kernel": kernel.unenforced });
}

export function createCommands(
  api: ApiClient,
  terminal: Terminal,
  logFile?: string,
): Map<string, SlashCommand> {
  const { screen, keyboard, conversation } = terminal;

  async function listExtensions(): Promise<void> {
    const extensions = await api.get<ExtensionStatus[]>("/api/extensions");
    for (const extension of extensions) showExtension(screen, extension);
    if (extensions[0]) showKernelStatus(screen, extensions[0]);
    if (extensions.length === 0) screen.writeLine("No extension is loaded.");
    else if (!extensions.some((extension) => extension.needs_reload)) {
      screen.writeLine("No reload is needed.", "dim");
    }
  }

  async function reloadPlugins(restart: boolean): Promise<void> {
    const report = await api.post<ReloadReport>("/api/extensions/reload", { restart });
    screen.writeLine(restart ? "Restarted." : "Reloaded.");
    showLists(screen, "  ", {
      "loaded": report.loaded,
      "removed": report.removed,
      "unchanged": report.unchanged,
      "leave and start chat again to apply": report.needsRestart,
    });
    for (const notice of report.notices) screen.writeLine(`  ${notice}`, "yellow");
    for (const { name, error, consequences } of report.failed) {
      for (const line of [`${name} failed to load: ${error}`, ...consequences]) {
        screen.writeLine(`  ${line}`, "red");
      }
    }
  }

  async function runToolCommand(argumentText: string): Promise<void> {
    const tools = await api.get<ToolListing[]>("/api/tools");
    const [, query, args] = argumentText.match(/^(\S*)\s*(.*)$/s) as string[] as [string, string, string];
    const exactMatches = tools.filter(({ name }) => name === query);
    const matches = exactMatches.length > 0 ? exactMatches : tools.filter(({ name }) => name.includes(query));
    if (matches.length === 0) throw new Error(`No tool matches "${query}". /tool lists them.`);
    if (query === "" || matches.length > 1) {
      for (const { name, description } of matches) {
        screen.writeLine(`${name}\n  ${formatPreview(description)}`);
      }
      return screen.writeLine("Choose one with /tool NAME. A part of the name will do.", "dim");
    }
    const { name, input_schema } = matches[0]!;
    const example = sanitizeForTerminal(JSON.stringify(createExampleArguments(input_schema)));
    const json = args || (example === "{}" ? example : await keyboard.readLine(`${name} `, example));
    if (json) await showRun(terminal, `/tool ${name} ${json}`);
  }

  function startThread(): void {
    conversation.resetThread();
    screen.writeLine("New conversation.", "dim");
  }

  function printHelp(): void {
    for (const [name, command] of commands) screen.writeLine(`${name.padEnd(13)}${command.help}`);
    screen.writeLine("Ctrl-C cancels a run, or leaves when there is none. Ctrl-D leaves.");
    screen.writeLine(`The log is in ${logFile}.`, "dim");
  }

  const commands = new Map<string, SlashCommand>([
    ["/tool", { help: 'list tools, or call one: /tool NAME {"key": "value"}', run: runToolCommand }],
    ["/new", { help: "start a new conversation", run: startThread }],
    ["/extensions", { help: "show what each extension registered, and what failed", run: listExtensions }],
    ["/reload", { help: "apply changes to the config and to extensions", run: () => reloadPlugins(false) }],
    ["/restart", { help: "do that, and start every extension afresh", run: () => reloadPlugins(true) }],
    ["/help", { help: "show this", run: printHelp }],
    ["/exit", { help: "leave", run: () => Deno.exit(0) }],
  ]);
  return commands;
}
