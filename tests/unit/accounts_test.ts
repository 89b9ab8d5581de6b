import assert from "node:assert/strict";
import { getAnonymousRateLimitBuckets, runRateLimited } from "../../src/gateway/accounts/rate_limit.ts";
import { DAY_MS } from "../../src/lib/units.ts";
import {
  createLogin,
  createToken,
  findCredential,
  listAllTokens,
  listTokens,
} from "../../src/storage/accounts/credentials.ts";
import { getLinkUser, inviteUser } from "../../src/storage/accounts/password_links.ts";
import { changeRoles } from "../../src/storage/accounts/roles.ts";
import {
  createFirstAdmin,
  createSetupLink,
  isSetupLinkValid,
} from "../../src/storage/accounts/setup_links.ts";
import { removeUser, setDisabled, setPassword } from "../../src/storage/accounts/user_changes.ts";
import { createUser, findUser, listUsers } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const testOnBothDatabases = createDatabaseTestSuite();

/** Gives `body` a database that holds the user `alice`, and `skip`, which moves the clock forward. */
function testWithAlice(name, body) {
  testOnBothDatabases(name, async (createDatabase) => {
    const db = await openDatabase(await createDatabase());
    const realNow = Date.now;
    let offsetMs = 0;
    Date.now = () => realNow() + offsetMs;
    try {
      await createUser(db, { username: "alice", isAdmin: false, passwordHash: "first" });
      await body({ db, alice: await findUser(db, "alice"), skip: (ms) => offsetMs += ms });
    } finally {
      Date.now = realNow;
      await db.close();
    }
  });
}

const createTokenRequest = (expiresInDays) => ({ name: "test", expiresInDays, preApproved: false });
const runConcurrently = (count, make) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

testWithAlice("logins, tokens and set-up links expire", async ({ db, alice, skip }) => {
  const link = await createSetupLink(db);
  const login = await createLogin(db, alice, 1);
  const expiring = await createToken(db, alice.id, createTokenRequest(1));
  const permanent = await createToken(db, alice.id, createTokenRequest(null));
  const getValidity = async () =>
    [
      await isSetupLinkValid(db, link),
      await findCredential(db, "login", { secret: login }),
      await findCredential(db, "token", { secret: expiring.token }),
      await findCredential(db, "token", { secret: permanent.token }),
    ].map(Boolean);
  skip(DAY_MS - 600_000);
  assert.deepEqual(await getValidity(), [true, true, true, true]);
  skip(600_000);
  assert.deepEqual(await getValidity(), [false, false, false, true]);
});

testWithAlice(
  "a user row with an outdated password can neither log in nor change the password",
  async ({ db, alice }) => {
    assert.equal(await setPassword(db, alice, "second"), true);
    assert.equal(await createLogin(db, alice, 1), undefined);
    assert.equal(await setPassword(db, alice, "third"), false);
  },
);

testWithAlice("concurrent requests cannot create more than 100 tokens", async ({ db, alice }) => {
  const created = await runConcurrently(110, () => createToken(db, alice.id, createTokenRequest(null)));
  assert.equal(created.filter(Boolean).length, 100);
});

testWithAlice(
  "everyone's tokens are listed by one query, by user and then newest first",
  async ({ db, skip }) => {
    for (const username of ["Bob", "aaron"]) await createUser(db, { username, isAdmin: false });
    const expected = [];
    for (const user of await listUsers(db)) {
      await createLogin(db, user, 1);
      for (const days of [1, null]) {
        skip(1000);
        await createToken(db, user.id, createTokenRequest(days));
      }
      expected.push(
        ...(await listTokens(db, user.id)).map((token) => ({ ...token, user: user.id })),
      );
    }
    let queries = 0;
    const readAndCount = (...query) => (queries++, db.read(...query));
    assert.deepEqual(
      (await listAllTokens({ read: readAndCount })).map(({ user, ...token }) => ({
        ...token,
        user: user.id,
      })),
      expected,
    );
    assert.deepEqual([expected.length, queries], [6, 1]);
  },
);

testWithAlice(
  "a race creates one first admin, whose removal reactivates no set-up link",
  async ({ db }) => {
    const links = await runConcurrently(3, () => createSetupLink(db));
    assert.equal(await createFirstAdmin(db, { username: "ALICE", passwordHash: "x" }), "name_taken");
    const outcomes = await runConcurrently(
      20,
      (index) => createFirstAdmin(db, { username: `a${index}`, passwordHash: "x" }),
    );
    assert.deepEqual(outcomes.sort(), ["created", ...Array(19).fill("too_late")]);
    const admins = (await listUsers(db)).filter(({ isAdmin }) => isAdmin);
    assert.equal(admins.length, 1);
    await db.write([{ sql: "DELETE FROM users WHERE id = $1", params: [admins[0].id] }]);
    for (const link of links) assert.equal(await isSetupLinkValid(db, link), false);
  },
);

testWithAlice(
  "a new password exempts its account from the client's limit, for 15 minutes",
  async ({ db, skip }) => {
    const attemptLogin = async (name) => {
      const buckets = getAnonymousRateLimitBuckets(
        name,
        "192.0.2.1",
        (await findUser(db, name))?.passwordChangedAt,
      );
      return await runRateLimited(db, buckets, () => Promise.resolve(false)).catch((error) => error.code);
    };
    const exhaustClientLimit = () => runConcurrently(50, (index) => attemptLogin(`user${index}`));
    await exhaustClientLimit();
    assert.equal(await attemptLogin("alice"), "too_many_attempts");
    await setPassword(db, await findUser(db, "alice"), "new hash");
    const outcomes = await runConcurrently(12, () => attemptLogin("alice"));
    assert.equal(outcomes.filter((outcome) => outcome === false).length, 10);
    assert.equal(await attemptLogin("bob"), "too_many_attempts");

    skip(15 * 60_000);
    await exhaustClientLimit();
    assert.equal(await attemptLogin("alice"), "too_many_attempts");
  },
);

testWithAlice(
  "wrong passwords are limited for each account and each client, for 15 minutes",
  async ({ db, skip }) => {
    const attemptLogin = (account, address, check = () => Promise.resolve(false)) =>
      runRateLimited(db, getAnonymousRateLimitBuckets(account, address), check).catch((error) =>
        error.code ?? error.status
      );
    const countAllowed = (outcomes) => outcomes.filter((outcome) => outcome === false).length;
    assert.equal(
      countAllowed(await runConcurrently(110, (index) => attemptLogin("alice", `192.0.2.${index}`))),
      100,
    );
    assert.equal(
      countAllowed(await runConcurrently(60, (index) => attemptLogin(`user${index}`, `2001:db8::${index}`))),
      50,
    );
    assert.equal(await attemptLogin("alice", "198.51.100.1"), "too_many_attempts");

    skip(15 * 60_000);
    for (let round = 0; round < 11; round++) {
      assert.equal(await attemptLogin("alice", "2001:db8::1", () => Promise.resolve(true)), true);
      assert.equal(await attemptLogin("alice", "2001:db8::1", () => Promise.reject({ status: 503 })), 503);
    }
    assert.equal(
      (await db.read("SELECT bucket FROM login_attempts", [])).length,
      3,
      "old counts are deleted",
    );
  },
);

testWithAlice("concurrent removals, demotions and disablings leave one admin", async ({ db }) => {
  await runConcurrently(
    6,
    (index) => createUser(db, { username: `a${index}`, isAdmin: true, passwordHash: "x" }),
  );
  const listAdmins = async () =>
    (await listUsers(db)).filter(({ isAdmin, disabled }) => isAdmin && !disabled);
  const changes = [
    (user) => removeUser(db, user),
    (user) => setDisabled(db, user, true, {}),
    (user) => changeRoles(db, user.id, { revoke: ["admin"] }, {}),
  ];
  const results = await Promise.allSettled(
    (await listAdmins()).map((user, index) => changes[index % 3](user)),
  );
  assert.deepEqual(results.flatMap(({ reason }) => reason ? [reason.code] : []), ["last_admin"]);
  assert.equal((await listAdmins()).length, 1);
});

testWithAlice("concurrent grants lose no role", async ({ db, alice }) => {
  await runConcurrently(8, (index) => changeRoles(db, alice.id, { grant: [`${index}`] }, {}));
  assert.deepEqual((await findUser(db, "alice")).roles.sort(), [..."01234567"]);
});

testWithAlice("an invitation expires after 3 days", async ({ db, alice, skip }) => {
  await changeRoles(db, alice.id, { grant: ["admin"] }, {});
  const { secret } = await inviteUser(db, "bob", ["hr"], { userId: alice.id });
  skip(3 * DAY_MS - 600_000);
  assert.deepEqual((await getLinkUser(db, secret)).roles, ["hr"]);
  skip(600_000);
  await assert.rejects(getLinkUser(db, secret), { code: "invalid_password_link" });
});
