/** The secret key, which encrypts stored credentials. Only the launcher, the egress process and commands get it. */

export const SECRET_KEY_VARIABLE = "BULKHEAD_SECRET_KEY";
const MIN_KEY_LENGTH = 32;

/** A file is read at each use, so that a running server follows a rotation. */
export type SecretKeySource = { kind: "variable"; text: string } | { kind: "file"; path: string };

export function describeKeySource(source: SecretKeySource): string {
  return source.kind === "file" ? source.path : `$${SECRET_KEY_VARIABLE}`;
}

/** Returns the keys, newest first. There are several during a rotation. No error quotes a key. */
export function readSecretKeys(source: SecretKeySource): [string, ...string[]] {
  const text = source.kind === "file" ? Deno.readTextFileSync(source.path) : source.text;
  const [newestKey = "", ...olderKeys] = text.split(/[\s,]+/).filter(Boolean);
  if ([newestKey, ...olderKeys].some((key) => key.length < MIN_KEY_LENGTH)) {
    throw new Error(
      `${
        describeKeySource(source)
      } must hold a secret key of at least ${MIN_KEY_LENGTH} characters, with no ` +
        `space or comma in it. Restore the key or, if no credential is stored yet, generate one with ` +
        `"openssl rand -hex 32".`,
    );
  }
  return [newestKey, ...olderKeys];
}
