import type { Migration } from "../../migrate.ts";

/** The clients of `/mcp`, and what users have granted them. Times are Unix milliseconds. */
export default {
  // Pending approvals are short-lived, so a backup omits them.
  tables: ["oauth_clients", "oauth_grants"],
  buildStatements: ({ text, integer }) => [
    `CREATE TABLE oauth_clients (
      id ${text} NOT NULL PRIMARY KEY,
      name ${text} NOT NULL,
      redirect_uris ${text} NOT NULL,
      secret_hash ${text},
      is_used ${integer} NOT NULL,
      expires_at ${integer} NOT NULL
    )`,
    "CREATE INDEX oauth_clients_by_expiry ON oauth_clients (expires_at)",
    // `client_id` is a row of `oauth_clients` or the URL of a metadata document.
    `CREATE TABLE oauth_grants (
      id ${text} NOT NULL PRIMARY KEY,
      user_id ${text} NOT NULL REFERENCES users (id) ON DELETE CASCADE,
      client_id ${text} NOT NULL,
      client_name ${text} NOT NULL,
      redirect_uri ${text} NOT NULL,
      agent ${text},
      code_hash ${text} NOT NULL UNIQUE,
      code_challenge ${text} NOT NULL,
      family_hash ${text} UNIQUE,
      refresh_hash ${text},
      rotation_salt ${text},
      access_hash ${text} UNIQUE,
      access_expires_at ${integer},
      created_at ${integer} NOT NULL,
      refreshed_at ${integer} NOT NULL,
      expires_at ${integer} NOT NULL
    )`,
    "CREATE INDEX oauth_grants_by_user ON oauth_grants (user_id)",
    `CREATE TABLE mcp_approvals (
      id ${text} NOT NULL PRIMARY KEY,
      user_id ${text} NOT NULL REFERENCES users (id) ON DELETE CASCADE,
      call_hash ${text} NOT NULL,
      is_approved ${integer},
      expires_at ${integer} NOT NULL
    )`,
    "CREATE INDEX mcp_approvals_by_user ON mcp_approvals (user_id)",
  ],
} satisfies Migration;
