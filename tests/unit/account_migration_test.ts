import assert from "node:assert/strict";
import { updateOidcUser } from "../../src/storage/accounts/identities.ts";
import { findUser } from "../../src/storage/accounts/users.ts";
import { dropSchema, upgradeSchema } from "../../src/storage/migrate.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const testOnBothDatabases = createDatabaseTestSuite();

testOnBothDatabases(
  "schema 3 admins stay admins, and the provider can still demote its own",
  async (createDatabase) => {
    await using db = await openDatabase(await createDatabase());
    await db.transaction("exclusive", async (session) => {
      await dropSchema(session);
      await upgradeSchema(session, 3);
      await session.query(
        `INSERT INTO users (id, username, username_key, password_hash, oidc_identity, is_admin, roles, created_at)
      VALUES ('1', 'ada', 'ada', 'x', NULL, 1, '[]', 0), ('2', 'sso', 'sso', NULL, 'identity', 1, '["ops"]', 0)`,
      );
      await upgradeSchema(session);
    });
    const [ada, sso] = [await findUser(db, "ada"), await findUser(db, "sso")];
    assert.deepEqual([ada.grantedRoles, sso.grantedRoles, sso.providerRoles], [["admin"], [], [
      "admin",
      "ops",
    ]]);
    assert.equal((await updateOidcUser(db, "identity", { isAdmin: false, roles: [] }, {})).isAdmin, false);
  },
);
