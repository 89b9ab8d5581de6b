import type { Command } from "@commander-js/extra-typings";
import { runDevServer } from "../authoring/dev_server.ts";
import { runInSession } from "../session.ts";
import { addAuthorOptions, createPortOption, type GetHostPaths } from "../options.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  addAuthorOptions(command).addOption(createPortOption())
    .action((path, options) =>
      runInSession(getHostPaths(), (session) => runDevServer(session, path, options))
    );
}
