import assert from "node:assert/strict";
import { redeemCode, RETRY_WINDOW_MS, rotateTokens } from "../../src/gateway/oauth/token_rotation.ts";
import { DAY_MS } from "../../src/lib/units.ts";
import { createLogin, findCredential } from "../../src/storage/accounts/credentials.ts";
import { removeUser, setDisabled } from "../../src/storage/accounts/user_changes.ts";
import { createUser, findUser } from "../../src/storage/accounts/users.ts";
import { createClient, findClient, MAX_UNUSED_CLIENTS } from "../../src/storage/oauth/clients.ts";
import {
  ACCESS_TOKEN_LIFETIME_MS,
  CODE_LIFETIME_MS,
  createGrant,
  findGrant,
  findGrantUser,
  MAX_GRANTS_PER_USER,
} from "../../src/storage/oauth/grants.ts";
import {
  APPROVAL_TIMEOUT_MS,
  consumeApproval,
  createApproval,
  decideApproval,
  getApprovalState,
} from "../../src/storage/oauth/mcp_approvals.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const ACTOR = { via: "command" };
const testWithDatabase = createDatabaseTestSuite();
const addClient = (db, id, now) =>
  createClient(db, { id, name: id, redirectUris: [], secretHash: null }, now);
const createTiming = (now, deadline = Infinity) => ({ now, deadline });

/** `body` gets the signed-in user alice, whose grant with the code "code" was created at time 0. */
function test(name, body) {
  testWithDatabase(name, async (createStorage) => {
    await using db = await openDatabase(await createStorage());
    await createUser(db, { id: "alice", username: "alice", isAdmin: false }, ACTOR);
    const user = await findUser(db, "alice");
    const login = await findCredential(db, "login", { secret: await createLogin(db, user, 1, ACTOR) });
    const fields = {
      userId: "alice",
      loginId: login.id,
      clientId: "used",
      clientName: "Client",
      agent: null,
    };
    const addGrant = (code, now) =>
      createGrant(db, { ...fields, redirectUri: "app:/", codeChallenge: "c", code }, ACTOR, now);
    await addClient(db, "used", 0);
    await addGrant("code", 0);
    await body({ db, user, addGrant, grant: await findGrant(db, "code", "code", 0) });
  });
}

test("a code, an access token and an idle grant each expire", async ({ db, grant }) => {
  assert.equal(await findGrant(db, "code", "code", CODE_LIFETIME_MS), undefined);
  const { accessToken, family } = await redeemCode(db, grant, createTiming(0));
  assert.ok(await findGrantUser(db, { accessToken }, ACCESS_TOKEN_LIFETIME_MS - 1));
  assert.equal(await findGrantUser(db, { accessToken }, ACCESS_TOKEN_LIFETIME_MS), undefined);
  assert.ok(await findGrant(db, "family", family, 30 * DAY_MS - 1));
  assert.equal(await findGrant(db, "family", family, 30 * DAY_MS), undefined);
});

test("no token outlives the grant's deadline", async ({ db, grant }) => {
  const { accessToken, family } = await redeemCode(db, grant, createTiming(0, 1000));
  assert.equal(
    await findGrantUser(db, { accessToken }, 1000) ?? await findGrant(db, "family", family, 1000),
    undefined,
  );
});

test("a replaced refresh token is a retry only within the window", async ({ db, grant }) => {
  const { refreshToken, family } = await redeemCode(db, grant, createTiming(0));
  const rotateAt = async (now) =>
    rotateTokens(db, await findGrant(db, "family", family, now), refreshToken, createTiming(now));
  const rotated = await rotateAt(0);
  assert.deepEqual(await rotateAt(RETRY_WINDOW_MS), rotated);
  assert.equal(await rotateAt(RETRY_WINDOW_MS + 1), undefined);
});

test("a disabled user's access token is refused, and their login creates no grant", async (fixtures) => {
  const { db, user, grant, addGrant } = fixtures;
  const { accessToken } = await redeemCode(db, grant, createTiming(0));
  await setDisabled(db, user, true, ACTOR);
  assert.equal(await findGrantUser(db, { accessToken }, 0), undefined);
  assert.equal(await addGrant("late", 0), false);
});

test("removing a user removes their grants", async ({ db, user }) => {
  await removeUser(db, user, ACTOR);
  assert.deepEqual(await db.read("SELECT id FROM oauth_grants", []), []);
});

test("a user's grants are bounded, and the oldest is replaced", async ({ db, addGrant }) => {
  for (let index = 1; index <= MAX_GRANTS_PER_USER; index++) await addGrant(`code ${index}`, index);
  assert.equal(await findGrant(db, "code", "code", 0), undefined);
  assert.ok(await findGrant(db, "code", "code 1", 0));
});

test("unused clients are bounded and expire, and displace no used one", async ({ db, grant }) => {
  await redeemCode(db, grant, createTiming(0));
  await db.write(Array.from({ length: MAX_UNUSED_CLIENTS }, (_, index) => ({
    sql: "INSERT INTO oauth_clients VALUES ($1, '', '[]', NULL, 0, $2)",
    params: [`unused ${index}`, 1000 + index],
  })));
  await addClient(db, "new", 0);
  const listClients = async (now) =>
    (await Promise.all(["used", "unused 0", "unused 1", "new"].map((id) => findClient(db, id, now))))
      .flatMap((client) => client?.id ?? []);
  assert.deepEqual(await listClients(0), ["used", "unused 1", "new"]);
  assert.deepEqual(await listClients(DAY_MS), ["used"]);
});

test("an approval keeps its user's first decision, and expires", async ({ db }) => {
  const key = { id: "approval", userId: "alice" };
  await createApproval(db, key, "hash", 0);
  await decideApproval(db, { ...key, userId: "bob" }, false);
  assert.equal(await getApprovalState(db, key, 0), "pending");
  for (const isApproved of [true, false]) await decideApproval(db, key, isApproved);
  assert.equal(await getApprovalState(db, key, 0), "approved");
  assert.equal(await getApprovalState(db, key, APPROVAL_TIMEOUT_MS), "denied");
  assert.equal(await consumeApproval(db, key, "hash", APPROVAL_TIMEOUT_MS), false);
});
