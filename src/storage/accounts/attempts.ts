/** Rate limits on password attempts, stored in the database so that all replicas share them. */
import type { Database } from "../database.ts";
import { hashSecret } from "./secrets.ts";

export const WINDOW_MS = 15 * 60 * 1000;

/** Allows `size` attempts in each window. `name` is stored hashed, because it may contain a mistyped password. */
export interface Bucket {
  name: string;
  size: number;
}

/** Consumes one attempt from every bucket and returns 0, or consumes none and returns the milliseconds to wait. */
export async function consumeAttempt(db: Database, buckets: Bucket[]): Promise<number> {
  const now = Date.now();
  // Reading first means that rejected attempts cause no writes.
  const exhausted = await Promise.all(buckets.map(({ name }) =>
    db.readOne<{ resets_at: number }>(
      "SELECT resets_at FROM login_attempts WHERE bucket = $1 AND remaining = 0",
      [hashSecret(name)],
    )
  ));
  const waitMs = Math.max(...exhausted.map((row) => (row?.resets_at ?? now) - now));
  if (waitMs > 0) return waitMs;
  const result = await db.write([
    { sql: "DELETE FROM login_attempts WHERE resets_at <= $1", params: [now] },
    ...buckets.map(({ name, size }) => ({
      sql: `INSERT INTO login_attempts (bucket, remaining, resets_at) VALUES ($1, $2, $3)
        ON CONFLICT (bucket) DO UPDATE SET remaining = login_attempts.remaining - 1
        WHERE login_attempts.remaining > 0 RETURNING bucket`,
      params: [hashSecret(name), size - 1, now + WINDOW_MS],
      guard: true,
    })),
  ]);
  return result.ok ? 0 : WINDOW_MS;
}

/** Reverts `consumeAttempt`. */
export async function refundAttempt(db: Database, buckets: Bucket[]): Promise<void> {
  await db.write(buckets.map(({ name, size }) => ({
    sql: "UPDATE login_attempts SET remaining = remaining + 1 WHERE bucket = $1 AND remaining < $2",
    params: [hashSecret(name), size],
  })));
}
