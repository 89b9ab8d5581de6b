import type { Migration } from "../../migrate.ts";

/**
 * `users.roles` and `provider_admin` come from the identity provider. `granted_roles` and `is_admin` are granted in
 * Bulkhead, so a sign-in does not overwrite them.
 */
export default {
  // Password links are short-lived, so a backup omits them.
  tables: ["blocked_identities"],
  buildStatements: ({ text, integer }) => [
    `ALTER TABLE users ADD COLUMN granted_roles ${text} NOT NULL DEFAULT '[]'`,
    `ALTER TABLE users ADD COLUMN provider_admin ${integer} NOT NULL DEFAULT 0`,
    `ALTER TABLE users ADD COLUMN password_changed_at ${integer}`,
    "UPDATE users SET provider_admin = is_admin, is_admin = 0 WHERE oidc_identity IS NOT NULL",
    `CREATE TABLE blocked_identities (
      identity_hash ${text} NOT NULL PRIMARY KEY,
      id ${text} NOT NULL,
      username ${text} NOT NULL,
      removed_at ${integer} NOT NULL
    )`,
    `CREATE TABLE password_links (
      user_id ${text} NOT NULL PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
      secret_hash ${text} NOT NULL UNIQUE,
      expires_at ${integer} NOT NULL
    )`,
  ],
} satisfies Migration;
