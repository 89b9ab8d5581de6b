import type { Migration } from "../../migrate.ts";
import { buildSearchIndex } from "../../threads/message_index.ts";

/** Binary thread files, the search index, earlier versions, and the sizes that count toward a user's quota. */
export default {
  tables: [
    "thread_blobs",
    "thread_blob_chunks",
    "thread_message_index",
    "thread_versions",
    "thread_version_messages",
  ],
  buildStatements: ({ text, integer }) => [
    `ALTER TABLE threads ADD COLUMN message_bytes ${integer} NOT NULL DEFAULT 0`,
    `ALTER TABLE threads ADD COLUMN file_bytes ${integer} NOT NULL DEFAULT 0`,
    `UPDATE threads SET
      message_bytes = (SELECT COALESCE(SUM(octet_length(message) + COALESCE(octet_length(reasoning), 0)), 0)
        FROM thread_messages WHERE thread_id = threads.id),
      file_bytes = (SELECT COALESCE(SUM(size), 0) FROM thread_files WHERE thread_id = threads.id)`,
    "CREATE INDEX threads_storage_by_owner ON threads (owner, message_bytes, file_bytes)",
    // A file with a `blob_id` has its bytes in chunks, and an empty `content`.
    `ALTER TABLE thread_files ADD COLUMN blob_id ${text}`,
    `ALTER TABLE thread_files ADD COLUMN media_type ${text}`,
    // `expires_at` is set until the last chunk is stored.
    `CREATE TABLE thread_blobs (
      id ${text} PRIMARY KEY,
      thread_id ${text} NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
      expires_at ${integer}
    )`,
    "CREATE INDEX thread_blobs_by_thread ON thread_blobs (thread_id)",
    "CREATE INDEX thread_blobs_by_expiry ON thread_blobs (expires_at) WHERE expires_at IS NOT NULL",
    `CREATE TABLE thread_blob_chunks (
      blob_id ${text} NOT NULL REFERENCES thread_blobs (id) ON DELETE CASCADE,
      seq ${integer} NOT NULL,
      base64 ${text} NOT NULL,
      PRIMARY KEY (blob_id, seq)
    )`,
    `ALTER TABLE threads ADD COLUMN agent ${text} NOT NULL DEFAULT '"default"'`,
    `ALTER TABLE threads ADD COLUMN model ${text}`,
    `ALTER TABLE threads ADD COLUMN model_wait ${text}`,
    `ALTER TABLE threads ADD COLUMN search_title ${text} NOT NULL DEFAULT ''`,
    `CREATE TABLE thread_message_index (
      thread_id ${text} NOT NULL,
      seq ${integer} NOT NULL,
      message_id ${text} NOT NULL,
      type ${text} NOT NULL,
      search_text ${text} NOT NULL,
      PRIMARY KEY (thread_id, seq),
      FOREIGN KEY (thread_id, seq) REFERENCES thread_messages (thread_id, seq) ON DELETE CASCADE
    )`,
    `CREATE TABLE thread_versions (
      id ${text} PRIMARY KEY,
      thread_id ${text} NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
      parent_id ${text} NOT NULL,
      number ${integer} NOT NULL,
      created_at ${integer} NOT NULL
    )`,
    "CREATE INDEX thread_versions_by_thread ON thread_versions (thread_id, parent_id)",
    // The last three columns are the message's row of `thread_message_index`, if it had one.
    `CREATE TABLE thread_version_messages (
      version_id ${text} NOT NULL REFERENCES thread_versions (id) ON DELETE CASCADE,
      seq ${integer} NOT NULL,
      message ${text} NOT NULL,
      reasoning ${text},
      message_id ${text},
      type ${text},
      search_text ${text},
      PRIMARY KEY (version_id, seq)
    )`,
  ],
  migrateRows: buildSearchIndex,
} satisfies Migration;
