import { type Loaded, useLoaded } from "../../ui/tasks.ts";

const POLL_INTERVAL_MS = 3000;

/** Like `useLoaded`, and loads the value again at an interval while the page is visible. */
export function usePolled<Value>(load: () => Promise<Value>): Loaded<Value> {
  return useLoaded(load, { pollIntervalMs: POLL_INTERVAL_MS });
}
