/** A server on either database, with bookmarks and accounts, and a connection for filling it quickly. */
import { join } from "node:path";
import { hashPassword } from "../../src/storage/accounts/passwords.ts";
import { createToken } from "../../src/storage/accounts/credentials.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { createHome, PASSWORD } from "../support/server.ts";
import { startBenchServer } from "./bulkhead.ts";

export const DATABASES = SKIP_WITHOUT_POSTGRES ? ["SQLite"] : ["SQLite", "PostgreSQL"];

export const AGENT = {
  name: "agent",
  use: join(import.meta.dirname, "plugin/agent.ts"),
  permissions: { agent: ["middleware", "routes"] },
};
const BOOKMARKS = { name: "bookmarks", use: "builtin:bookmarks", config: { enabled: true } };

/** PostgreSQL as it is installed: the tests' clusters skip syncing to disk, and keep little log. */
export const startCluster = async (cleanup) =>
  cleanup.use(await startPostgres({ settings: { fsync: "on", max_wal_size: "1GB", min_wal_size: "80MB" } }));

export const createNumberedNames = (prefix, count) =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`);

/** `seed(db, userIds)` fills the database before the server starts. */
export async function startDeployment(
  cleanup,
  database,
  { users = ["alice"], config = {}, basePlugins = [BOOKMARKS], seed = undefined, ...homeOptions } = {},
) {
  const cluster = database === "PostgreSQL" ? await startCluster(cleanup) : undefined;
  const home = cleanup.use(await createHome(homeOptions));
  const configure = (plugins = []) =>
    home.configure({
      ...config,
      storage: cluster && { url: cluster.url },
      plugins: [...basePlugins, ...plugins],
    });
  await configure(config.plugins);

  const storage = cluster
    ? { kind: "postgres", url: cluster.url }
    : { kind: "sqlite", dir: join(home.path, "db") };
  const db = cleanup.use(await openDatabase(storage, 60));
  const passwordHash = await hashPassword(PASSWORD);
  const ids = Object.fromEntries(users.map((name) => [name, crypto.randomUUID()]));
  home.tokens = {};
  await Promise.all(users.map(async (username) => {
    await createUser(db, { id: ids[username], username, isAdmin: username === "admin", passwordHash });
    const request = { name: "bench", expiresInDays: null, preApproved: false };
    home.tokens[username] = (await createToken(db, ids[username], request)).token;
  }));
  if (seed) {
    await seed(db, ids);
    // PostgreSQL does this by itself, some time after a bulk insert.
    if (cluster) await db.transaction("exclusive", (session) => session.query("ANALYZE"));
  }

  let server = await startBenchServer(home);
  const stop = () => server[Symbol.asyncDispose]();
  cleanup.defer(stop);
  async function restartServer() {
    await stop();
    return server = await startBenchServer(home, new URL(server.url).port);
  }
  const reload = (plugins) => configure(plugins).then(() => home.run(["reload"]));
  /** The roots of the process trees that serve a request. */
  const pids = [server.pid, ...cluster ? [cluster.getPid()] : []];
  return {
    url: server.url,
    pid: server.pid,
    pids,
    as: server.as,
    home,
    db,
    cluster,
    ids,
    reload,
    stop,
    restartServer,
  };
}
