/** An invitation or reset link has the authority of the admin who created it, and no more. */
import assert from "node:assert/strict";
import { createOidcUser, updateOidcUser } from "../../src/storage/accounts/identities.ts";
import {
  getLinkUser,
  inviteUser,
  redeemLink,
  resetPassword,
} from "../../src/storage/accounts/password_links.ts";
import { changeRoles } from "../../src/storage/accounts/roles.ts";
import { removeUser, setDisabled, setPassword } from "../../src/storage/accounts/user_changes.ts";
import { createUser, findUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const INVALID_LINK = { code: "invalid_password_link" };

async function createAccount(db, username, isAdmin) {
  await createUser(db, { username, isAdmin, passwordHash: `hash of ${username}` });
  return await findUser(db, username);
}

test("a link ends with its creator's admin access, and other admins' links stay", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const owner = await createAccount(db, "owner", true);
  const kept = await inviteUser(db, "kept", [], { userId: owner.id });
  const changes = {
    removed: (admin) => removeUser(db, admin),
    disabled: (admin) => setDisabled(db, admin, true, {}),
    demoted: (admin) => changeRoles(db, admin.id, { revoke: ["admin"] }, {}),
    changed: (admin) => setPassword(db, admin, "new hash"),
    reset: (admin) => resetPassword(db, admin, false, { userId: owner.id }),
  };
  for (const [name, applyChange] of Object.entries(changes)) {
    const admin = await createAccount(db, name, true);
    const actor = { userId: admin.id };
    const links = [
      await inviteUser(db, `invited-${name}`, ["admin"], actor),
      await resetPassword(db, await createAccount(db, `member-${name}`, false), false, actor),
    ];
    const users = await Promise.all(links.map(({ secret }) => getLinkUser(db, secret)));
    await applyChange(admin);
    for (const [index, { secret }] of links.entries()) {
      await assert.rejects(getLinkUser(db, secret), INVALID_LINK, name);
      await assert.rejects(redeemLink(db, users[index], secret, "hash", {}), INVALID_LINK, name);
      assert.equal((await findUser(db, users[index].username)).passwordHash, null);
    }
  }
  assert.equal((await getLinkUser(db, kept.secret)).username, "kept");
});

test("a link ends when the identity provider demotes its creator", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  await createOidcUser(db, "sso", "identity", {});
  const { id: userId } = await updateOidcUser(db, "identity", { isAdmin: true, roles: [] }, {});
  const { secret } = await inviteUser(db, "bob", [], { userId });
  assert.equal((await getLinkUser(db, secret)).username, "bob");
  await updateOidcUser(db, "identity", { isAdmin: false, roles: [] }, {});
  await assert.rejects(getLinkUser(db, secret), INVALID_LINK);
});

test("an admin can use the reset link that they created for themselves", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  await createAccount(db, "owner", true);
  const admin = await createAccount(db, "alice", true);
  const { secret } = await resetPassword(db, admin, false, { userId: admin.id });
  await redeemLink(db, await getLinkUser(db, secret), secret, "new hash", {});
  assert.equal((await findUser(db, "alice")).passwordHash, "new hash");
});
