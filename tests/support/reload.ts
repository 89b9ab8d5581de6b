/** Reloads by signal, for set-up: unlike `bulkhead reload`, it starts no process. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { waitUntil } from "./server.ts";

const RELOAD_RECORD = /"message":"(reloaded|reload failed)/;

/** Writes `config`, sends SIGHUP, and returns the reload's log record, with its counts `loaded`, `removed` and `failed`. */
export async function reloadBySignal(server, config) {
  const listRecords = () => server.stderr.filter((line) => RELOAD_RECORD.test(line));
  await server.home.configure(config);
  // The log is buffered, so the record of an earlier `bulkhead reload` may still be pending.
  const sentAt = Date.now();
  Deno.kill(server.pid, "SIGHUP");
  const record = await waitUntil(
    () => listRecords().map((line) => JSON.parse(line)).find(({ time }) => Date.parse(time) >= sentAt),
    "the log record of the reload",
    120_000,
  );
  assert.equal(record.message, "reloaded", record.error);
  return record;
}

/** Writes `config`, and reloads the server unless config.yaml already had the same text. */
export async function ensureConfig(server, config) {
  const readText = () => Deno.readTextFile(join(server.home.path, "config.yaml"));
  const previousText = await readText();
  await server.home.configure(config);
  if (await readText() !== previousText) await reloadBySignal(server, config);
}
