/** Entry point of a child process of `bulkhead secrets`. It may access the database and read the key file. */
import { deriveKey } from "../../egress/credentials/cipher.ts";
import { reencryptCredentials } from "../../egress/credentials/rotation.ts";
import { createVault } from "../../egress/credentials/vault.ts";
import { COMMAND_ACTOR } from "../../protocol/events.ts";
import { readSecretKeys, type SecretKeySource } from "../../protocol/secret_key.ts";
import { createCredentialStore } from "../../storage/connections/credential_store.ts";
import { listCredentials } from "../../storage/connections/credentials.ts";
import { readActiveKeyId, resetKey } from "../../storage/connections/key.ts";
import type { Database } from "../../storage/database.ts";
import { buildEventInsert } from "../../storage/events/insert_events.ts";
import { serveStorageTask } from "./serve_task.ts";

export interface SecretsRequest {
  action: "verify" | "reencrypt" | "preview_reset" | "reset";
  key: SecretKeySource;
}

const formatCount = (count: number) => `${count} stored credential${count === 1 ? "" : "s"}`;

async function resetCredentials(db: Database, { action, key }: SecretsRequest): Promise<void> {
  const keyIds = readSecretKeys(key).map((text) => deriveKey(text).id);
  const activeKeyId = await readActiveKeyId(db);
  if (activeKeyId === undefined || keyIds.includes(activeKeyId)) {
    throw new Error("The secret key decrypts the stored credentials, so there is nothing to reset.");
  }
  const count = formatCount((await listCredentials(db)).length);
  if (action === "preview_reset") {
    throw new Error(`This would delete ${count} that the current key cannot decrypt. To do so, add --yes.`);
  }
  await resetKey(db, keyIds[0]!, [buildEventInsert({ type: "secrets.reset", ...COMMAND_ACTOR })]);
  console.log(`Deleted ${count}. Their users can connect again.`);
}

await serveStorageTask<SecretsRequest>(async (db, request) => {
  if (request.action === "verify") {
    await createVault(request.key, createCredentialStore(db)).getActiveKeyId();
  } else if (request.action === "reencrypt") {
    const events = [buildEventInsert({ type: "secrets.rotate", ...COMMAND_ACTOR })];
    const { reencryptedCount, alteredCount } = await reencryptCredentials(db, request.key, events);
    console.log(`Encrypted ${formatCount(reencryptedCount)} with the new key.`);
    if (alteredCount > 0) {
      console.log(`${formatCount(alteredCount)} had been altered, and must be reconnected.`);
    }
  } else await resetCredentials(db, request);
});
