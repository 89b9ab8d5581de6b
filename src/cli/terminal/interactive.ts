/** The read-eval-print loop of `bulkhead chat`. */
import { getErrorMessage } from "../../lib/errors.ts";
import type { ApiClient } from "./api.ts";
import type { ClientOptions } from "./client_main.ts";
import { createCommands } from "./commands.ts";
import type { Conversation } from "./conversation.ts";
import { createKeyboard } from "./keyboard.ts";
import { showRun } from "./run_view.ts";
import { createScreen } from "./screen.ts";

/** Returns the exit code. */
export async function runInteractive(
  api: ApiClient,
  conversation: Conversation,
  model: string | null,
  options: ClientOptions,
): Promise<number> {
  const handleInterrupt = () => conversation.isRunning() ? conversation.cancelRun() : keyboard.clearOrClose();
  const keyboard = createKeyboard(handleInterrupt);
  Deno.addSignalListener("SIGINT", handleInterrupt);
  const screen = createScreen();
  const terminal = { screen, keyboard, conversation };
  const commands = createCommands(api, terminal, options.logFile);

  async function handleLine(line: string): Promise<void> {
    // A message may start with a path, such as /memories/notes.md.
    const [, name, argumentText = ""] = line.match(/^(\/[a-z]+)(?:\s+(.*))?$/s) ?? [];
    if (name === undefined) return await showRun(terminal, line);
    const command = commands.get(name);
    if (!command) throw new Error(`There is no command ${name}. /help lists them.`);
    await command.run(argumentText);
  }

  screen.writeLine(`Bulkhead, with ${model ?? "no model"}. /help lists the commands.`, "bold");
  if (model === null) {
    screen.writeLine("Add a `model:` section to config.yaml to chat. /tool calls tools without one.");
  }
  for (const warning of options.warnings) screen.writeLine(warning, "yellow");
  for (let line; (line = await keyboard.readLine("> ")) !== undefined;) {
    if (line.trim() !== "") {
      await handleLine(line.trim()).catch((error) => screen.writeLine(getErrorMessage(error), "red"));
    }
  }
  return 0;
}
