import type { Migration } from "../../migrate.ts";
import accounts from "./accounts.ts";
import connections from "./connections.ts";
import events from "./events.ts";
import oauthServer from "./oauth_server.ts";
import threads from "./threads.ts";
import triggers from "./triggers.ts";

/** Schema version 4 has one part for each feature. A part follows those whose tables it references. */
const PARTS: readonly Migration[] = [accounts, connections, events, oauthServer, threads, triggers];

export default {
  tables: PARTS.flatMap((part) => part.tables),
  buildStatements: (types) => PARTS.flatMap((part) => part.buildStatements(types)),
  async migrateRows(session) {
    for (const part of PARTS) await part.migrateRows?.(session);
  },
} satisfies Migration;
