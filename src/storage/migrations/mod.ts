import type { Migration } from "../migrate.ts";
import store from "./001_store.ts";
import accounts from "./002_accounts.ts";
import threads from "./003_threads.ts";
import teams from "./004/mod.ts";

/** The schema version is the number applied. Databases and backups depend on each: append, and never edit. */
export const MIGRATIONS: readonly Migration[] = [
  store,
  accounts,
  threads,
  teams,
];
