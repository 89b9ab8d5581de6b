import type { Migration } from "../../migrate.ts";

/** Encrypted credentials for outside services. Times are Unix milliseconds. */
export default {
  // An authorization in progress is short-lived, so a backup omits it.
  tables: ["connection_key", "connection_credentials"],
  buildStatements: ({ text, integer }) => [
    // Its one row identifies the key that encrypts new values. The key itself is never stored.
    `CREATE TABLE connection_key (id ${integer} NOT NULL PRIMARY KEY, key_id ${text} NOT NULL)`,
    // `user_id` repeats `owner`, and is NULL for a shared connection.
    `CREATE TABLE connection_credentials (
      owner ${text} NOT NULL,
      connection ${text} NOT NULL,
      user_id ${text} REFERENCES users (id) ON DELETE CASCADE,
      key_id ${text} NOT NULL,
      ciphertext ${text} NOT NULL,
      revision ${text} NOT NULL,
      origins ${text} NOT NULL,
      needs_reconnect ${integer} NOT NULL,
      required_scopes ${text} NOT NULL DEFAULT '[]',
      lease_id ${text},
      lease_expires_at ${integer} NOT NULL,
      updated_at ${integer} NOT NULL,
      PRIMARY KEY (owner, connection)
    )`,
    "CREATE INDEX connection_credentials_by_user ON connection_credentials (user_id)",
    `CREATE TABLE connection_flows (
      state_hash ${text} NOT NULL PRIMARY KEY,
      user_id ${text} NOT NULL REFERENCES users (id) ON DELETE CASCADE,
      login_id ${text} NOT NULL,
      connection ${text} NOT NULL,
      next_url ${text} NOT NULL,
      key_id ${text} NOT NULL,
      ciphertext ${text} NOT NULL,
      expires_at ${integer} NOT NULL
    )`,
    "CREATE INDEX connection_flows_by_user ON connection_flows (user_id)",
  ],
} satisfies Migration;
