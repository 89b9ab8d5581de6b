/** Entry point of a child process of `bulkhead plugins` and `bulkhead mcp`. It may access the database only. */

import { hasCredentials, purgeConnection } from "../../storage/connections/credentials.ts";
import type { Database } from "../../storage/database.ts";
import { hasRecords, purgePlugin } from "../../storage/records.ts";
import { hasWebhookSecrets } from "../../storage/triggers/webhooks.ts";
import { serveStorageTask } from "./serve_task.ts";

export interface PluginDataRequest {
  plugin?: string;
  /** The name of a connection that the config does not define. */
  connection?: string;
  /** If true, deletes the plugin's records and the connection's credentials. Otherwise the exit code says if any exist. */
  purge: boolean;
}

export type HasRecordsExitCode = 3;

async function hasStoredData(db: Database, { plugin, connection }: PluginDataRequest): Promise<boolean> {
  if (connection !== undefined && await hasCredentials(db, connection)) return true;
  // Another package under the same name would receive the deliveries to the webhook URLs.
  return plugin !== undefined && (await hasRecords(db, plugin) || await hasWebhookSecrets(db, plugin));
}

async function purgeStoredData(db: Database, { plugin, connection }: PluginDataRequest): Promise<void> {
  if (plugin !== undefined) await purgePlugin(db, plugin);
  if (connection === undefined) return;
  const count = await purgeConnection(db, connection);
  if (count > 0) console.log(`Deleted the credentials of the removed connection "${connection}" (${count}).`);
}

await serveStorageTask<PluginDataRequest>(async (db, request) => {
  if (request.purge) await purgeStoredData(db, request);
  else if (await hasStoredData(db, request)) Deno.exitCode = 3 satisfies HasRecordsExitCode;
});
