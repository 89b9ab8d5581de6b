/** Key rotation. Each step is a transaction, and both keys stay valid throughout, so an interrupted one is repeated. */
import { readSecretKeys, type SecretKeySource } from "../../protocol/secret_key.ts";
import { createCredentialStore } from "../../storage/connections/credential_store.ts";
import { listCredentials } from "../../storage/connections/credentials.ts";
import { activateKey } from "../../storage/connections/key.ts";
import type { Database, Statement } from "../../storage/database.ts";
import { deriveKey } from "./cipher.ts";
import { createVault } from "./vault.ts";

/**
 * Encrypts every credential with the first key of `source`, while servers run. Once it resolves, nothing is or can be
 * stored with another key. A credential that has been altered in the database is counted, and left as it is.
 * `statements` commit with the change of key.
 */
export async function reencryptCredentials(
  db: Database,
  source: SecretKeySource,
  statements: Statement[] = [],
) {
  const store = createCredentialStore(db);
  const vault = createVault(source, store);
  const newKeyId = deriveKey(readSecretKeys(source)[0]).id;
  async function assertKeyActive(): Promise<void> {
    if (await store.readActiveKeyId() === newKeyId) return;
    throw new Error("Another process changed the active key during the rotation. Run the command again.");
  }
  await activateKey(db, newKeyId, await vault.getActiveKeyId(), statements);
  const alteredCiphertexts = new Set<string>();
  let reencryptedCount = 0;
  while (true) {
    const pending = (await listCredentials(db))
      .filter(({ keyId, ciphertext }) => keyId !== newKeyId && !alteredCiphertexts.has(ciphertext));
    await assertKeyActive();
    if (pending.length === 0) return { reencryptedCount, alteredCount: alteredCiphertexts.size };
    for (const stored of pending) {
      const credential = vault.decryptCredential(stored);
      if (credential) {
        const encrypted = await vault.encryptCredential(stored, credential, stored.revision);
        if (await store.updateCredential(stored, encrypted)) reencryptedCount++;
      } else {
        alteredCiphertexts.add(stored.ciphertext);
        await store.markForReconnect(stored);
      }
    }
  }
}
