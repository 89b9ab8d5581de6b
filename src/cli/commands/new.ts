import { resolve } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import { scaffoldPlugin } from "../authoring/scaffold.ts";

export function defineCommand(command: Command): void {
  command.argument("<name>", "the directory to create, whose name becomes the plugin's").action(
    async (name) => {
      await scaffoldPlugin(resolve(name));
      console.log(escapeControlCharacters(`Created ${name}. In that directory:
  bulkhead dev .    serves it, and reloads it on save
  deno test         runs its tests`));
    },
  );
}
