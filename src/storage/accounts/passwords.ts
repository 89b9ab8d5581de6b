/** Password hashes: scrypt, which runs on a pool thread. */
import { Buffer } from "node:buffer";
import { randomBytes, scrypt, timingSafeEqual } from "node:crypto";

/** scrypt's N, r and p: the one of OWASP's equally strong settings that takes 16 MiB. Each hash records its own. */
const COST = "16384,8,5";
const KEY_BYTES = 32;
/** Verified for an unknown user, so that the response time does not reveal whether the user exists. */
const DUMMY_HASH = `scrypt$${COST}$decoy$${"00".repeat(KEY_BYTES)}`;

function deriveKey(password: string, cost: string, salt: string): Promise<Buffer> {
  const [N, r, p] = cost.split(",").map(Number);
  return new Promise((resolve, reject) => {
    // Keyboards differ in how they encode an accent.
    const normalized = password.normalize("NFKC");
    scrypt(normalized, salt, KEY_BYTES, { N, r, p }, (error, key) => error ? reject(error) : resolve(key));
  });
}

export async function hashPassword(password: string): Promise<string> {
  const salt = randomBytes(16).toString("hex");
  return ["scrypt", COST, salt, (await deriveKey(password, COST, salt)).toString("hex")].join("$");
}

export async function verifyPassword(password: string, hash: string | null | undefined): Promise<boolean> {
  const [, cost = "", salt = "", key = ""] = (hash ?? DUMMY_HASH).split("$");
  return timingSafeEqual(await deriveKey(password, cost, salt), Buffer.from(key, "hex"));
}
