import type { Migration } from "../../migrate.ts";

const USAGE_COUNTERS = [
  "input_tokens",
  "output_tokens",
  "cached_tokens",
  "estimated_tokens",
  "cost_micros",
  "cost_picos",
  "tool_calls",
  "action_calls",
];

/** One for each combination of filters, so that no query reads a row that it does not return. */
const EVENT_INDEXES = {
  type: "type",
  user: "username_key",
  plugin: "plugin",
  user_type: "username_key, type",
  plugin_type: "plugin, type",
  plugin_user: "plugin, username_key",
  plugin_user_type: "plugin, username_key, type",
};

/** The event log, and usage totals for each UTC day. `time` is in Unix milliseconds, and `day` in Unix days. */
export default {
  tables: ["events", "user_usage", "resource_usage"],
  buildStatements({ text, integer }) {
    const counters = USAGE_COUNTERS.map((name) => `${name} ${integer} NOT NULL`).join(", ");
    return [
      // It has no reference to `users`, so that removing a user does not erase the record of what they did.
      `CREATE TABLE events (
        time ${integer} NOT NULL,
        id ${integer} NOT NULL,
        type ${text} NOT NULL,
        username ${text},
        username_key ${text},
        plugin ${text},
        target ${text},
        outcome ${text} NOT NULL,
        detail ${text},
        via ${text},
        occurrences ${text} NOT NULL,
        PRIMARY KEY (time, id)
      )`,
      ...Object.entries(EVENT_INDEXES).map(([name, columns]) =>
        `CREATE INDEX events_by_${name} ON events (${columns}, time, id)`
      ),
      `CREATE TABLE user_usage (
        user_id ${text} NOT NULL REFERENCES users (id) ON DELETE CASCADE,
        day ${integer} NOT NULL,
        ${counters},
        PRIMARY KEY (user_id, day)
      )`,
      "CREATE INDEX user_usage_by_day ON user_usage (day)",
      // `kind` is `model` or `plugin`.
      `CREATE TABLE resource_usage (
        day ${integer} NOT NULL,
        kind ${text} NOT NULL,
        name ${text} NOT NULL,
        ${counters},
        PRIMARY KEY (day, kind, name)
      )`,
    ];
  },
} satisfies Migration;
