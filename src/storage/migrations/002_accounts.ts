import type { Migration } from "../migrate.ts";

/** Users and their credentials. Times are Unix milliseconds, and flags are 0 or 1. */
export default {
  // Setup links and login attempts are short-lived, so a backup omits them.
  tables: ["users", "credentials"],
  buildStatements: ({ text, integer }) => [
    `CREATE TABLE users (
      id ${text} NOT NULL PRIMARY KEY,
      username ${text} NOT NULL,
      username_key ${text} NOT NULL UNIQUE,
      password_hash ${text},
      oidc_identity ${text} UNIQUE,
      is_admin ${integer} NOT NULL,
      roles ${text} NOT NULL,
      disabled ${integer} NOT NULL DEFAULT 0,
      created_at ${integer} NOT NULL,
      signed_in_at ${integer}
    )`,
    `CREATE TABLE credentials (
      id ${text} NOT NULL PRIMARY KEY,
      user_id ${text} NOT NULL REFERENCES users (id) ON DELETE CASCADE,
      kind ${text} NOT NULL,
      secret_hash ${text} NOT NULL UNIQUE,
      name ${text} NOT NULL,
      pre_approved ${integer} NOT NULL,
      created_at ${integer} NOT NULL,
      expires_at ${integer}
    )`,
    "CREATE INDEX credentials_by_user ON credentials (user_id, kind)",
    `CREATE TABLE setup_links (secret_hash ${text} NOT NULL PRIMARY KEY, expires_at ${integer} NOT NULL)`,
    `CREATE TABLE login_attempts (
      bucket ${text} NOT NULL PRIMARY KEY,
      remaining ${integer} NOT NULL,
      resets_at ${integer} NOT NULL
    )`,
    "CREATE INDEX login_attempts_by_reset ON login_attempts (resets_at)",
  ],
} satisfies Migration;
