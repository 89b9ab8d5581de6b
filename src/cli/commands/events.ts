import type { Command } from "@commander-js/extra-typings";
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, parseEventQuery } from "../../protocol/http/report_queries.ts";
import { runEventsTask } from "../events_task.ts";
import type { GetHostPaths } from "../options.ts";

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  command
    .option("--user <name>", "only what this user did")
    .option("--type <type>", "only this type, such as tool.call")
    .option("--plugin <name>", "only this plugin's")
    .option("--since <time>", "from this UTC date or time, or a duration ago: 2026-01-31, 7d")
    .option("--until <time>", "before this date, time or duration")
    .option("--limit <count>", `the page size, up to ${MAX_PAGE_SIZE} (default: ${DEFAULT_PAGE_SIZE})`)
    .option("--cursor <cursor>", "continue after the page that printed this cursor")
    .option("--json", "print {items, cursor} as JSON")
    .action(async ({ json = false, ...parameters }) => {
      const query = parseEventQuery(parameters, Date.now());
      Deno.exitCode = await runEventsTask(getHostPaths(), { action: "list_events", query, json });
    });
}
