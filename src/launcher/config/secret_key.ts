import { randomBytes } from "node:crypto";
import { dirname } from "node:path";
import { lockDirectory } from "../../lib/fs/directory_lock.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { replaceFile } from "../../lib/fs/replace_file.ts";
import { readSecretKeys, SECRET_KEY_VARIABLE, type SecretKeySource } from "../../protocol/secret_key.ts";
import type { HostPaths } from "./paths.ts";

export const generateSecretKey = (): string => randomBytes(32).toString("hex");

/** Serializes the processes that create or replace the key file. */
export const lockSecretKey = ({ home }: HostPaths): Disposable => lockDirectory(home, "exclusive");

/** Resolves once the file is on disk, since the database may depend on it from then on. */
export async function writeSecretKeys(path: string, keys: string[]): Promise<void> {
  await replaceFile(path, async (temporaryPath) => {
    await Deno.writeTextFile(temporaryPath, keys.map((key) => `${key}\n`).join(""), { mode: 0o600 });
    using file = await Deno.open(temporaryPath);
    await file.sync();
  });
  using directory = await Deno.open(dirname(path));
  await directory.sync();
}

/** The variable if it is set, and otherwise the key file, which may not exist yet. */
export function getSecretKeySource({ secretKey: path }: HostPaths): SecretKeySource {
  const text = Deno.env.get(SECRET_KEY_VARIABLE);
  return text ? { kind: "variable", text } : { kind: "file", path };
}

/** Creates the key file if it is needed and missing. Throws if the key is malformed. */
export async function ensureSecretKey(hostPaths: HostPaths): Promise<SecretKeySource> {
  const source = getSecretKeySource(hostPaths);
  if (source.kind === "file" && !statPath(source.path)) {
    using _lock = lockSecretKey(hostPaths);
    if (!statPath(source.path)) await writeSecretKeys(source.path, [generateSecretKey()]);
  }
  readSecretKeys(source);
  return source;
}
