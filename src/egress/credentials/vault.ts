import { getErrorMessage } from "../../lib/errors.ts";
import type {
  CredentialId,
  EncryptedCredential,
  EncryptedValue,
  StoredCredential,
} from "../../protocol/credentials.ts";
import type { CredentialStoreApi } from "../../protocol/ipc/credentials.ts";
import { describeKeySource, readSecretKeys, type SecretKeySource } from "../../protocol/secret_key.ts";
import { decryptText, deriveKey, type EncryptionKey, encryptText } from "./cipher.ts";
import { type Credential, CredentialError, type FlowSecrets } from "./types.ts";

export type Vault = ReturnType<typeof createVault>;

/**
 * Encrypts and decrypts values, each bound to its purpose, connection and owner. A method throws a `CredentialError`
 * if `source` lacks the key that it needs, and decrypts an altered value to `undefined`.
 */
export function createVault(
  source: SecretKeySource,
  store: Pick<CredentialStoreApi, "readActiveKeyId" | "adoptKey">,
) {
  /** Every key read so far, since a value that was read before a rotation may be decrypted after it. */
  const knownKeys = new Map<string, EncryptionKey>();

  const createWrongKeyError = () =>
    new CredentialError(
      "wrong_key",
      `The secret key in ${
        describeKeySource(source)
      } is not the one that encrypted the stored credentials. ` +
        "They are unchanged, and work again with the right key, which all replicas must share. If it is lost, " +
        '"bulkhead secrets reset" deletes them so that users can connect again.',
    );

  function loadKeys(): EncryptionKey[] {
    try {
      const keys = readSecretKeys(source).map(deriveKey);
      for (const key of keys) knownKeys.set(key.id, key);
      return keys;
    } catch (error) {
      throw new CredentialError("wrong_key", `Cannot read the secret key: ${getErrorMessage(error)}`);
    }
  }

  /** The key that the database names. While that holds no credential, this process's newest key takes its place. */
  async function getActiveKey(): Promise<EncryptionKey> {
    // Read before the keys, because a rotation writes them in the opposite order.
    const activeKeyId = await store.readActiveKeyId();
    const keys = loadKeys();
    const activeKey = keys.find(({ id }) => id === activeKeyId);
    if (activeKey) return activeKey;
    if (await store.adoptKey(keys[0]!.id, activeKeyId)) return keys[0]!;
    if (await store.readActiveKeyId() !== activeKeyId) return await getActiveKey();
    throw createWrongKeyError();
  }

  async function encryptValue(purpose: string, id: CredentialId, value: object): Promise<EncryptedValue> {
    const key = await getActiveKey();
    const ciphertext = encryptText(key, [purpose, id.connection, id.owner], JSON.stringify(value));
    return { keyId: key.id, ciphertext };
  }

  function decryptValue<Value>(purpose: string, id: CredentialId, value: EncryptedValue): Value | undefined {
    const key = knownKeys.get(value.keyId) ?? loadKeys().find(({ id }) => id === value.keyId);
    if (!key) throw createWrongKeyError();
    const text = decryptText(key, [purpose, id.connection, id.owner], value.ciphertext);
    return text === undefined ? undefined : JSON.parse(text);
  }

  return {
    getActiveKeyId: async () => (await getActiveKey()).id,
    /** Pass the previous `revision` if the secret and the tokens are unchanged. */
    async encryptCredential(
      id: CredentialId,
      credential: Credential,
      revision: string = crypto.randomUUID(),
    ): Promise<EncryptedCredential> {
      return { ...await encryptValue("credential", id, credential), revision, origins: credential.origins };
    },
    decryptCredential: (stored: StoredCredential) => decryptValue<Credential>("credential", stored, stored),
    encryptFlow: (id: CredentialId, secrets: FlowSecrets) => encryptValue("flow", id, secrets),
    decryptFlow: (id: CredentialId, value: EncryptedValue) => decryptValue<FlowSecrets>("flow", id, value),
  };
}
