/** Real PgBouncer on loopback, in transaction mode, in front of a test cluster. */
import { join } from "node:path";
import postgres from "postgres";
import { DATABASE_PASSWORD, getClusterOwner } from "./postgres.ts";
import { findExecutable, findFreePort, shouldSkipSuite, waitUntil } from "./server.ts";
import { signalChild } from "./signal_child.ts";

/** For a test's `ignore`. */
export const SKIP_WITHOUT_PGBOUNCER = shouldSkipSuite("PgBouncer", findExecutable("pgbouncer"));

/** It has fewer server connections than one replica opens, so clients keep changing sessions. */
export async function startPgBouncer(cluster) {
  const directory = await Deno.makeTempDir({ prefix: "bulkhead-pgbouncer-" });
  await Deno.chmod(directory, 0o755);
  const port = findFreePort();
  await Deno.writeTextFile(join(directory, "users.txt"), `"bulkhead" "${DATABASE_PASSWORD}"\n`);
  await Deno.writeTextFile(
    join(directory, "pgbouncer.ini"),
    [
      "[databases]",
      `* = host=127.0.0.1 port=${cluster.port}`,
      "[pgbouncer]",
      "listen_addr = 127.0.0.1",
      `listen_port = ${port}`,
      "unix_socket_dir =",
      "auth_type = scram-sha-256",
      "auth_file = users.txt",
      "pool_mode = transaction",
      "default_pool_size = 3",
    ].join("\n"),
  );
  const options = { args: ["pgbouncer.ini"], cwd: directory, stderr: "null", ...await getClusterOwner() };
  const child = new Deno.Command(findExecutable("pgbouncer"), options).spawn();
  const url = cluster.url.replace(`:${cluster.port}/`, `:${port}/`);
  await waitUntil(async () => {
    await using sql = postgres(url, { max: 1 });
    return await sql.unsafe("SELECT 1").catch(() => {});
  }, "PgBouncer to start");
  return {
    url,
    async [Symbol.asyncDispose]() {
      signalChild(child, "SIGTERM");
      await child.status;
      await Deno.remove(directory, { recursive: true });
    },
  };
}
