import { hash, randomBytes } from "node:crypto";

/** 256 random bits. The prefix lets a person or a secret scanner recognise a leaked one. */
export function generateSecret(
  kind: "token" | "login" | "setup" | "link" | "hook" | "client" | "code" | "refresh",
): string {
  return `bh_${kind}_${randomBytes(32).toString("hex")}`;
}

/** The stored form of a secret. A fast hash suffices for a high-entropy value. */
export function hashSecret(text: string): string {
  return hash("sha256", text, "hex");
}
