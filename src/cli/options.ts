/** Options and arguments that several commands share. */
import { type Command, Option } from "@commander-js/extra-typings";
import type { HostPaths } from "../launcher/config/paths.ts";

/** Resolves the paths with `--config` applied. Call it in an action, after the command line is parsed. */
export type GetHostPaths = () => HostPaths;

export interface SourceOptions {
  extension?: string[];
  trustProjectExtensions?: boolean;
}

export const appendValue = (value: string, previous: string[] = []) => [...previous, value];

export const createPortOption = () =>
  new Option("--port <number>", "listen on this port; 0 picks a free one");

export const createGrantOption = () =>
  new Option("-y, --yes", "grant the permissions that it asks for, without asking");

/** Adds the options that select which extensions load. */
export function addSourceOptions(command: Command) {
  return command
    .option(
      "-e, --extension <path>",
      "also load this file or directory of extensions; may be repeated",
      appendValue,
    )
    .option("--trust-project-extensions", "load this project's .bulkhead/extensions/ without asking");
}

/** Adds the argument and options of `dev` and `check`. */
export function addAuthorOptions(command: Command) {
  return command
    .argument("<path>", "the plugin's directory or file")
    .option("--set <key=value>", "set a value in the plugin's config; may be repeated", appendValue)
    .addOption(createGrantOption());
}
