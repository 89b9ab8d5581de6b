import type { Command } from "@commander-js/extra-typings";
import { ensureHome } from "../../launcher/config/home.ts";
import { loadStorageConfig } from "../../launcher/config/load_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import {
  ensureSecretKey,
  generateSecretKey,
  lockSecretKey,
  writeSecretKeys,
} from "../../launcher/config/secret_key.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import { readSecretKeys, SECRET_KEY_VARIABLE, type SecretKeySource } from "../../protocol/secret_key.ts";
import type { GetHostPaths } from "../options.ts";
import type { SecretsRequest } from "../tasks/secrets_main.ts";

const BACKUP_NOTICE = "The credentials in earlier backups need the previous key: make a new backup.";

/** Resolves to whether the task succeeded. It has printed its error otherwise. */
async function runSecretsTask(hostPaths: HostPaths, action: SecretsRequest["action"], key: SecretKeySource) {
  const task = new URL("../tasks/secrets_main.ts", import.meta.url);
  const request: SecretsRequest = { action, key };
  const files = { read: key.kind === "file" ? [key.path] : [] };
  Deno.exitCode = await runStorageTask(await loadStorageConfig(hostPaths), task, request, files);
  return Deno.exitCode === 0;
}

/** The file has both keys until every credential is encrypted with the new one. */
async function rotateKeyFile(
  hostPaths: HostPaths,
  source: SecretKeySource & { kind: "file" },
): Promise<void> {
  using _lock = lockSecretKey(hostPaths);
  if (!await runSecretsTask(hostPaths, "verify", source)) return;
  const keys = readSecretKeys(source);
  if (keys.length === 1) await writeSecretKeys(source.path, [generateSecretKey(), ...keys]);
  else console.log("Completing an earlier rotation.");
  if (!await runSecretsTask(hostPaths, "reencrypt", source)) return;
  await writeSecretKeys(source.path, [readSecretKeys(source)[0]]);
  console.log(`${source.path} has the new key. Copy it to any replica with another home. ${BACKUP_NOTICE}`);
}

async function rotateKeyVariable(hostPaths: HostPaths, source: SecretKeySource): Promise<void> {
  if (readSecretKeys(source).length === 1) {
    throw new Error(
      `The key is in $${SECRET_KEY_VARIABLE}, which this command cannot change. Generate a key with ` +
        `"openssl rand -hex 32", set the variable to NEW,OLD, restart every replica, and run this command again.`,
    );
  }
  if (!await runSecretsTask(hostPaths, "reencrypt", source)) return;
  console.log(`Now remove all but the first key from $${SECRET_KEY_VARIABLE}. ${BACKUP_NOTICE}`);
}

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  async function resolveKey() {
    const hostPaths = getHostPaths();
    await ensureHome(hostPaths);
    return { hostPaths, source: await ensureSecretKey(hostPaths) };
  }

  command.command("rotate").description("encrypt the stored credentials with a new key").action(async () => {
    const { hostPaths, source } = await resolveKey();
    await (source.kind === "file" ? rotateKeyFile(hostPaths, source) : rotateKeyVariable(hostPaths, source));
  });
  command.command("reset").description("delete the stored credentials whose key is lost")
    .option("-y, --yes", "delete them; without it, they are only counted")
    .action(async ({ yes }) => {
      const { hostPaths, source } = await resolveKey();
      await runSecretsTask(hostPaths, yes ? "reset" : "preview_reset", source);
    });
}
