import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import type { Database } from "./database.ts";

/** The 32 random bytes stored under `name`. They are generated on first use and shared by all replicas. */
export async function getSigningKey(db: Database, name: string): Promise<Uint8Array<ArrayBuffer>> {
  const row = await db.readOne<{ secret: string }>("SELECT secret FROM signing_keys WHERE name = $1", [name]);
  if (row) return Buffer.from(row.secret, "hex");
  const secret = randomBytes(32).toString("hex");
  await db.write([{
    sql: "INSERT INTO signing_keys (name, secret) VALUES ($1, $2) ON CONFLICT DO NOTHING",
    params: [name, secret],
  }]);
  return getSigningKey(db, name);
}
