import type { Command } from "@commander-js/extra-typings";
import { parseUsageQuery } from "../../protocol/http/report_queries.ts";
import { runEventsTask } from "../events_task.ts";
import type { GetHostPaths } from "../options.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  command
    .option("--by <key>", "user, model, plugin or day (default: user)")
    .option("--since <time>", "from this UTC date, or a duration ago: 2026-01-31, 30d")
    .option("--until <time>", "before this date or duration")
    .option("--json", "print {items} as JSON")
    .action(async ({ json = false, ...parameters }) => {
      const query = parseUsageQuery(parameters, Date.now());
      Deno.exitCode = await runEventsTask(getHostPaths(), { action: "list_usage", query, json });
    });
}
