/** Checks the runs that the soak's schedules have stored. Each schedule has one occurrence a second. */
import { MISSING_COVERAGE, REPEATED_OCCURRENCE } from "./findings.ts";
import { readStore } from "./ledger.ts";

/** A run consumes every occurrence up to its start, so no two may start in one second. Returns the call count. */
export async function verifyOccurrences(server, usernames, findings) {
  const scopes = [
    { plugin: "pooled", username: "admin", shared: true },
    ...usernames.map((username) => ({ plugin: "isolated", username, shared: false })),
  ];
  let callCount = 0;
  for (const { plugin, username, shared } of scopes) {
    const runs = await readStore(server.as(username), plugin, { prefix: "run/", shared });
    const label = `The schedule of ${plugin}${shared ? "" : ` for ${username}`}`;
    if (runs.size === 0) findings.add(MISSING_COVERAGE, `${label} never ran.`);
    const groups = Map.groupBy(
      runs.values(),
      (startedAt) => Math.floor(new Date(startedAt).getTime() / 1000),
    );
    for (const times of groups.values()) {
      if (times.length > 1) findings.add(REPEATED_OCCURRENCE, `${label} ran at ${times.join(" and ")}.`);
    }
    callCount += runs.size;
  }
  return callCount;
}
