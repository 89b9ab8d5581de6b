import type { Migration } from "../migrate.ts";

export default {
  tables: ["signing_keys", "store_usage", "store_scopes", "store_records"],
  buildStatements: ({ text, integer }) => [
    `CREATE TABLE signing_keys (name ${text} NOT NULL PRIMARY KEY, secret ${text} NOT NULL)`,
    // `growth` is what the latest commit added to `bytes`.
    `CREATE TABLE store_usage (
      plugin ${text} NOT NULL PRIMARY KEY,
      bytes ${integer} NOT NULL,
      growth ${integer} NOT NULL
    )`,
    `CREATE TABLE store_scopes (
      plugin ${text} NOT NULL,
      owner ${text} NOT NULL,
      version ${integer} NOT NULL,
      PRIMARY KEY (plugin, owner)
    )`,
    // `json` comes last, so that SQLite reads the other columns without stepping over a large value.
    `CREATE TABLE store_records (
      plugin ${text} NOT NULL,
      owner ${text} NOT NULL,
      key ${text} NOT NULL,
      version ${integer} NOT NULL,
      bytes ${integer} NOT NULL,
      json ${text} NOT NULL,
      PRIMARY KEY (plugin, owner, key)
    )`,
  ],
} satisfies Migration;
