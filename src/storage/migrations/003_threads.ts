/** Text from people, models and plugins is stored as JSON, which keeps NUL and lone surrogates. */
export default {
  tables: ["threads", "thread_messages", "thread_approvals", "thread_files"],
  buildStatements: ({ text, integer }: { text: string; integer: string }) => [
    `CREATE TABLE threads (
      id ${text} PRIMARY KEY,
      owner ${text} NOT NULL REFERENCES users (id) ON DELETE CASCADE,
      created_at ${integer} NOT NULL,
      updated_at ${integer} NOT NULL,
      given_title ${text},
      derived_title ${text} NOT NULL DEFAULT '""',
      rewrites ${integer} NOT NULL DEFAULT 0,
      run_id ${text},
      lease ${text},
      lease_until ${integer} NOT NULL DEFAULT 0,
      cancelling ${integer} NOT NULL DEFAULT 0,
      partial ${text},
      pause ${text},
      ending ${text}
    )`,
    "CREATE INDEX threads_by_owner ON threads (owner, updated_at, id)",
    `CREATE TABLE thread_messages (
      thread_id ${text} NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
      seq ${integer} NOT NULL,
      message ${text} NOT NULL,
      reasoning ${text},
      PRIMARY KEY (thread_id, seq)
    )`,
    `CREATE TABLE thread_approvals (
      thread_id ${text} NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
      id ${text} NOT NULL,
      seq ${integer} NOT NULL,
      call_id ${text} NOT NULL,
      shown ${text} NOT NULL,
      approved ${integer},
      settled ${integer} NOT NULL DEFAULT 0,
      PRIMARY KEY (thread_id, id)
    )`,
    `CREATE TABLE thread_files (
      thread_id ${text} NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
      path ${text} NOT NULL,
      content ${text} NOT NULL,
      size ${integer} NOT NULL,
      PRIMARY KEY (thread_id, path)
    )`,
  ],
};
