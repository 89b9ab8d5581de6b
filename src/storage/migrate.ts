import type { ColumnTypes, Driver, Session } from "./driver.ts";
import { MIGRATIONS } from "./migrations/mod.ts";

export interface Migration {
  /** The tables that it creates, parents first. A backup contains these. */
  tables: string[];
  buildStatements(types: ColumnTypes): string[];
  /** Runs after the statements, for a change to existing rows that SQL cannot express. */
  migrateRows?(session: Session): Promise<void>;
}

/** The number of applied migrations. Throws if it exceeds the number that this version has. */
export async function readSchemaVersion(session: Session): Promise<number> {
  if ((await session.listColumns("schema_version")).length === 0) return 0;
  const [row] = await session.query<{ version: number }>("SELECT version FROM schema_version");
  assertSupportedVersion("The database", row!.version);
  return row!.version;
}

export function assertSupportedVersion(subject: string, version: number): void {
  if (version <= MIGRATIONS.length) return;
  throw new Error(
    `${subject} was written by a newer Bulkhead (schema version ${version}; this one knows up to ` +
      `${MIGRATIONS.length}). Upgrade Bulkhead to use it.`,
  );
}

/** Applies the migrations that lead to version `target`, inside an exclusive transaction. */
export async function upgradeSchema(session: Session, target = MIGRATIONS.length): Promise<void> {
  const version = await readSchemaVersion(session);
  if (version === 0) {
    await session.query(`CREATE TABLE schema_version (version ${session.types.integer} NOT NULL)`);
    await session.query("INSERT INTO schema_version VALUES (0)");
  }
  for (const migration of MIGRATIONS.slice(version, target)) {
    for (const sql of migration.buildStatements(session.types)) await session.query(sql);
    await migration.migrateRows?.(session);
  }
  await session.query("UPDATE schema_version SET version = $1", [target]);
}

/** The tables that a backup of this schema version contains, parents first. */
export function listBackupTables(version: number): string[] {
  return MIGRATIONS.slice(0, version).flatMap((migration) => migration.tables);
}

/** Drops every table of Bulkhead's, and no other: the database may be shared. */
export async function dropSchema(session: Session): Promise<void> {
  const tables = MIGRATIONS.flatMap((migration) => migration.buildStatements(session.types))
    .flatMap((sql) => sql.match(/(?<=^CREATE TABLE )\w+/) ?? []);
  for (const table of ["schema_version", ...tables].reverse()) {
    await session.query(`DROP TABLE IF EXISTS ${table}`);
  }
}

/** Takes the exclusive lock only if a migration is pending, so a normal start waits for no other process. */
export async function migrateDatabase(db: Driver): Promise<void> {
  const version = await db.transaction("snapshot", readSchemaVersion);
  if (version < MIGRATIONS.length) await db.transaction("exclusive", upgradeSchema);
}
