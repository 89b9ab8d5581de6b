import type { Migration } from "../../migrate.ts";

/** The state of schedules, and the secrets of webhook URLs. Times are Unix milliseconds. */
export default {
  tables: ["schedules", "webhooks"],
  buildStatements: ({ text, integer }) => [
    // Every occurrence up to `consumed_until` has been run or merged. The remaining columns describe the last run.
    `CREATE TABLE schedules (
      plugin ${text} NOT NULL,
      name ${text} NOT NULL,
      expression ${text} NOT NULL,
      consumed_until ${integer} NOT NULL,
      run_id ${text},
      lease_expires_at ${integer} NOT NULL DEFAULT 0,
      started_at ${integer},
      finished_at ${integer},
      outcome ${text},
      call_count ${integer} NOT NULL DEFAULT 0,
      failure_count ${integer} NOT NULL DEFAULT 0,
      PRIMARY KEY (plugin, name)
    )`,
    // `user_id` is NULL for a shared webhook, and `secret` in a row that was restored from a backup.
    `CREATE TABLE webhooks (
      secret_hash ${text} NOT NULL PRIMARY KEY,
      secret ${text},
      plugin ${text} NOT NULL,
      name ${text} NOT NULL,
      user_id ${text} REFERENCES users (id) ON DELETE CASCADE
    )`,
    "CREATE INDEX webhooks_by_owner ON webhooks (plugin, name, (COALESCE(user_id, '')))",
    `CREATE UNIQUE INDEX listed_webhooks_by_owner ON webhooks (plugin, name, (COALESCE(user_id, '')))
      WHERE secret IS NOT NULL`,
  ],
} satisfies Migration;
