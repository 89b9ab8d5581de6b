/** The one-time links that create the first admin. Each start adds one, and creating an admin deletes them all. */
import { DAY_MS } from "../../lib/units.ts";
import type { EventActor } from "../../protocol/events.ts";
import type { Database } from "../database.ts";
import { generateSecret, hashSecret } from "./secrets.ts";
import {
  buildCreationEvents,
  buildUserInsert,
  DELETE_SETUP_LINKS,
  type NewUser,
  SELECT_ANY_ADMIN,
} from "./users.ts";

export async function createSetupLink(db: Database): Promise<string> {
  const secret = generateSecret("setup");
  await db.write([{
    sql: "INSERT INTO setup_links (secret_hash, expires_at) VALUES ($1, $2)",
    params: [hashSecret(secret), Date.now() + DAY_MS],
  }]);
  return secret;
}

export async function isSetupLinkValid(db: Database, secret: string): Promise<boolean> {
  const sql = "SELECT 1 AS found FROM setup_links WHERE secret_hash = $1 AND expires_at > $2";
  return await db.readOne(sql, [hashSecret(secret), Date.now()]) !== undefined;
}

/** Creates `admin` and deletes the links atomically, so only one of concurrent calls succeeds on any replica. */
export async function createFirstAdmin(
  db: Database,
  admin: Omit<NewUser, "isAdmin">,
  actor: EventActor = {},
): Promise<"created" | "too_late" | "name_taken"> {
  const statements = [
    // The delete comes first because it locks the links: a concurrent call waits, and then finds none.
    { sql: `${DELETE_SETUP_LINKS.sql} RETURNING secret_hash`, params: [], guard: true },
    { sql: `SELECT 1 AS first WHERE NOT EXISTS (${SELECT_ANY_ADMIN})`, params: [], guard: true },
    buildUserInsert({ ...admin, isAdmin: true }),
  ];
  const result = await db.write([...statements, ...buildCreationEvents({ ...admin, isAdmin: true }, actor)]);
  if (result.ok) return "created";
  return result.failedGuard === statements.length - 1 ? "name_taken" : "too_late";
}
