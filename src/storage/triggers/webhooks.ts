/**
 * The secrets of webhook URLs. A delivery is matched by hash, and the secret itself is stored so that its owner can list
 * it again. A backup has only the hash, so a restored URL is accepted beside a newly listed one until a rotation.
 */
import type { NewEvent } from "../../protocol/events.ts";
import { generateSecret, hashSecret } from "../accounts/secrets.ts";
import { lockUser } from "../accounts/user_lock.ts";
import type { Database, Statement } from "../database.ts";
import { buildEventInsert } from "../events/insert_events.ts";

export interface WebhookKey {
  /** The plugin's `dataKey`. */
  plugin: string;
  name: string;
  /** `null` for a shared webhook. */
  userId: string | null;
}

const KEY = "plugin = $1 AND name = $2 AND COALESCE(user_id, '') = $3";
const getKeyParams = ({ plugin, name, userId }: WebhookKey) => [plugin, name, userId ?? ""];

function generateSecretParams(): [secret: string, secretHash: string] {
  const secret = generateSecret("hook");
  return [secret, hashSecret(secret)];
}

async function readSecret(db: Database, key: WebhookKey): Promise<string | undefined> {
  const sql = `SELECT secret FROM webhooks WHERE ${KEY} AND secret IS NOT NULL`;
  return (await db.readOne<{ secret: string }>(sql, getKeyParams(key)))?.secret;
}

/** Runs `statements` and creates a secret if there is none. Resolves to `undefined` if the user was removed. */
async function writeSecret(db: Database, key: WebhookKey, statements: Statement[]) {
  const { plugin, name, userId } = key;
  await db.write([...userId === null ? [] : [lockUser(userId)], ...statements, {
    sql: `INSERT INTO webhooks (secret, secret_hash, plugin, name, user_id) VALUES ($1, $2, $3, $4, $5)
      ON CONFLICT DO NOTHING`,
    params: [...generateSecretParams(), plugin, name, userId],
  }]);
  return await readSecret(db, key);
}

/** Creates the secret on first use. Resolves to `undefined` if the user was removed. */
export async function ensureWebhookSecret(db: Database, key: WebhookKey): Promise<string | undefined> {
  return await readSecret(db, key) ?? await writeSecret(db, key, []);
}

/** Resolves to the new secret, or to `undefined` if the user was removed. */
export function rotateWebhookSecret(
  db: Database,
  key: WebhookKey,
  event: Omit<NewEvent, "type">,
): Promise<string | undefined> {
  return writeSecret(db, key, [
    { sql: `DELETE FROM webhooks WHERE ${KEY} AND secret IS NULL`, params: getKeyParams(key) },
    {
      sql: `UPDATE webhooks SET secret = $4, secret_hash = $5 WHERE ${KEY}`,
      params: [...getKeyParams(key), ...generateSecretParams()],
    },
    buildEventInsert({ type: "webhook.rotate", ...event }),
  ]);
}

export function findWebhook(db: Database, secret: string): Promise<WebhookKey | undefined> {
  const sql = 'SELECT plugin, name, user_id AS "userId" FROM webhooks WHERE secret_hash = $1';
  return db.readOne<WebhookKey>(sql, [hashSecret(secret)]);
}

export async function hasWebhookSecrets(db: Database, plugin: string): Promise<boolean> {
  return await db.readOne("SELECT 1 FROM webhooks WHERE plugin = $1 LIMIT 1", [plugin]) !== undefined;
}
