/** A private PostgreSQL cluster on loopback, and a way to run one test on both databases. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import postgres from "postgres";
import { runProgram } from "./run_program.ts";
import { findFreePort, ROOT, shouldSkipSuite, waitUntil } from "./server.ts";
import { signalChild } from "./signal_child.ts";

export const DATABASE_PASSWORD = "cluster-s3cret";
const DEBIAN = "/usr/lib/postgresql";
const BIN = [
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN) : []).sort((a, b) => b - a).map((v) => join(DEBIAN, v, "bin")),
  ...Deno.env.get("PATH").split(":"),
].find((dir) => existsSync(join(dir, "initdb")));

/** For a test's `ignore`. */
export const SKIP_WITHOUT_POSTGRES = shouldSkipSuite("PostgreSQL", BIN);

/** PostgreSQL refuses to run as root. */
export async function getClusterOwner() {
  if (Deno.uid() !== 0) return {};
  return {
    uid: Number(await runProgram("id", ["-u", "postgres"])),
    gid: Number(await runProgram("id", ["-g", "postgres"])),
  };
}

async function createTempDirectory({ uid = null, gid = null }) {
  const dir = await Deno.makeTempDir({ prefix: "bulkhead-postgres-" });
  await Deno.chown(dir, uid, gid);
  return dir;
}

/** Running `initdb` takes much longer than copying what it made. */
async function getTemplateCluster(owner) {
  const path = join(ROOT, ".cache", `postgres${BIN.replaceAll("/", "-")}`);
  await Deno.mkdir(join(ROOT, ".cache"), { recursive: true });
  using lock = await Deno.open(`${path}.lock`, { create: true, write: true });
  await lock.lock(true);
  if (existsSync(path)) return path;
  const dir = await createTempDirectory(owner);
  await Deno.writeTextFile(join(dir, "password"), DATABASE_PASSWORD);
  const flags =
    "--no-sync --username=bulkhead --auth=scram-sha-256 --encoding=UTF8 --locale=C --wal-segsize=1";
  await runProgram(
    join(BIN, "initdb"),
    [...flags.split(" "), `--pwfile=${dir}/password`, `${dir}/data`],
    owner,
  );
  await runProgram("cp", ["-R", `${dir}/data`, `${path}.partial`]);
  await Deno.rename(`${path}.partial`, path);
  await Deno.remove(dir, { recursive: true });
  return path;
}

/** Starts a cluster that lasts until it is disposed of. `settings` are the server's; `files` go in its data directory. */
export async function startPostgres({ settings = {}, files = {} } = {}) {
  const owner = await getClusterOwner();
  const dir = await createTempDirectory(owner);
  await runProgram("cp", ["-R", `${await getTemplateCluster(owner)}/.`, dir]);
  for (const [name, text] of Object.entries(files)) {
    await Deno.writeTextFile(join(dir, name), text, { mode: 0o600 });
  }
  if (owner.uid) await runProgram("chown", ["-R", `${owner.uid}:${owner.gid}`, dir]);
  await Deno.chmod(dir, 0o700);

  const port = findFreePort();
  const buildUrl = (database) => `postgres://bulkhead:${DATABASE_PASSWORD}@127.0.0.1:${port}/${database}`;
  const allSettings = {
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "",
    fsync: "off",
    ...settings,
  };
  const args = ["-D", dir, ...Object.entries(allSettings).map(([name, value]) => `--${name}=${value}`)];
  let server;
  let databaseCount = 0;

  /** Each backend leads a process group of its own, so they are signalled one by one. */
  async function signalAll(signal) {
    server.kill(signal);
    const children = await runProgram("pgrep", ["-P", String(server.pid)]);
    await runProgram("sh", ["-c", `kill -${signal.slice(3)} ${children.replaceAll("\n", " ")} || true`]);
  }

  const cluster = {
    port,
    getPid: () => server.pid,
    /** The URL of the cluster's first database. */
    url: buildUrl("postgres"),
    /** Makes an empty database, and returns its URL. `clauses` end the `CREATE DATABASE`. */
    async createDatabase(clauses = "") {
      const name = `test_${++databaseCount}`;
      await using sql = postgres(cluster.url, { max: 1 });
      // With fsync off, copying the template's files is faster than the default, which logs each block.
      await sql.unsafe(`CREATE DATABASE ${name} STRATEGY FILE_COPY ${clauses}`);
      return buildUrl(name);
    },
    async start() {
      const options = { args, cwd: "/", stdin: "null", stdout: "null", stderr: "null", ...owner };
      server = new Deno.Command(join(BIN, "postgres"), options).spawn();
      const readPidFile = () => Deno.readTextFile(join(dir, "postmaster.pid")).catch(() => "");
      await waitUntil(async () => /^ready/m.test(await readPidFile()), "PostgreSQL to start");
    },
    /** Drops every connection and refuses new ones. */
    async stop() {
      if (!server) return;
      await cluster.resume();
      signalChild(server, "SIGINT");
      await server.status;
      server = undefined;
    },
    /** Connections stay open, and nothing answers on them. */
    suspend: () => signalAll("SIGSTOP"),
    resume: () => signalAll("SIGCONT"),
    async [Symbol.asyncDispose]() {
      await cluster.stop();
      await Deno.remove(dir, { recursive: true });
    },
  };
  await cluster.start();
  return cluster;
}

/**
 * Returns a `test(name, body)` that runs once on each database. `body` gets `createStorage`, which creates an empty
 * database and returns its `StorageConfig`. One cluster serves the whole file.
 */
export function createDatabaseTestSuite() {
  let cluster;
  let root;
  Deno.test.afterAll(async () => {
    await cluster?.[Symbol.asyncDispose]();
    if (root) await Deno.remove(root, { recursive: true });
  });
  async function createSqliteStorage() {
    root ??= await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-sqlite-" }));
    return { kind: "sqlite", dir: join(root, crypto.randomUUID()) };
  }
  async function createPostgresStorage() {
    cluster ??= await startPostgres();
    return { kind: "postgres", url: await cluster.createDatabase() };
  }
  return (name, body) => {
    Deno.test(`${name} (SQLite)`, (t) => body(createSqliteStorage, t));
    Deno.test(
      `${name} (PostgreSQL)`,
      { ignore: SKIP_WITHOUT_POSTGRES },
      (t) => body(createPostgresStorage, t),
    );
  };
}
