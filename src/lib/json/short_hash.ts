/** 16 hex digits that change when the JSON of `value` does. */
export async function computeShortHash(value: unknown): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(value)));
  return new Uint8Array(digest, 0, 8).toHex();
}
