import type { Statement } from "../database.ts";

/** A guard that fails if the thread does not exist, and otherwise blocks its deletion until the transaction ends. */
export function lockThread(threadId: string): Statement {
  return {
    sql: "UPDATE threads SET rewrites = rewrites WHERE id = $1 RETURNING id",
    params: [threadId],
    guard: true,
  };
}

/** A guard that locks the thread's owner, so that parallel writes cannot exceed a limit together. */
export function lockThreadOwner(threadId: string): Statement {
  return {
    sql:
      "UPDATE users SET disabled = disabled WHERE id = (SELECT owner FROM threads WHERE id = $1) RETURNING id",
    params: [threadId],
    guard: true,
  };
}
