import { loadStorageConfig } from "../launcher/config/load_config.ts";
import type { HostPaths } from "../launcher/config/paths.ts";
import { runStorageTask } from "../launcher/processes/storage_task.ts";
import { getErrorMessage } from "../lib/errors.ts";
import { COMMAND_ACTOR, type NewEvent } from "../protocol/events.ts";
import type { EventsRequest } from "./tasks/events_main.ts";

const TASK_ENTRY = new URL("./tasks/events_main.ts", import.meta.url);

/** Resolves to the task's exit code. */
export async function runEventsTask(hostPaths: HostPaths, request: EventsRequest): Promise<number> {
  return await runStorageTask(await loadStorageConfig(hostPaths), TASK_ENTRY, request);
}

/**
 * Records a change to the config file, which cannot share a transaction with its event. A failure is only reported: the
 * change has been made, and an operator must be able to disable a plugin while the database is unavailable.
 */
export async function recordCommandEvent(hostPaths: HostPaths, event: NewEvent): Promise<void> {
  const request = { action: "record", event: { ...COMMAND_ACTOR, ...event } } as const;
  const exitCode = await runEventsTask(hostPaths, request).catch((error) =>
    console.error(getErrorMessage(error))
  );
  if (exitCode !== 0) console.error(`The change was made, but its ${event.type} event could not be stored.`);
}
