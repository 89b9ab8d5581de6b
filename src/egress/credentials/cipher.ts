/** AES-256-GCM. A ciphertext is the base64 of a random nonce, the encrypted text and the authentication tag. */
import { Buffer } from "node:buffer";
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";

const ALGORITHM = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export interface EncryptionKey {
  id: string;
  bytes: Uint8Array;
}

export function deriveKey(secretKey: string): EncryptionKey {
  const deriveBytes = (purpose: string, length: number) =>
    Buffer.from(hkdfSync("sha256", secretKey, "bulkhead", purpose, length));
  return { id: deriveBytes("key id", 8).toString("hex"), bytes: deriveBytes("credential encryption", 32) };
}

/** `context` is authenticated, so the result cannot be decrypted for another. */
export function encryptText(key: EncryptionKey, context: string[], text: string): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(ALGORITHM, key.bytes, nonce).setAAD(Buffer.from(JSON.stringify(context)));
  return Buffer.concat([nonce, cipher.update(text, "utf8"), cipher.final(), cipher.getAuthTag()])
    .toString("base64");
}

/** Returns `undefined` if `ciphertext` was altered, or was made with another `key` or `context`. */
export function decryptText(key: EncryptionKey, context: string[], ciphertext: string): string | undefined {
  const bytes = Buffer.from(ciphertext, "base64");
  if (bytes.length < NONCE_BYTES + TAG_BYTES) return;
  const decipher = createDecipheriv(ALGORITHM, key.bytes, bytes.subarray(0, NONCE_BYTES))
    .setAAD(Buffer.from(JSON.stringify(context)))
    .setAuthTag(bytes.subarray(-TAG_BYTES));
  const head = decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES));
  try {
    return Buffer.concat([head, decipher.final()]).toString("utf8");
  } catch {
    return undefined;
  }
}
