import assert from "node:assert/strict";
import { createCredentialLoader } from "../../src/egress/credentials/credential_loader.ts";
import { refreshTokens } from "../../src/egress/credentials/oauth_client.ts";
import { reencryptCredentials } from "../../src/egress/credentials/rotation.ts";
import { createVault } from "../../src/egress/credentials/vault.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { createCredentialStore } from "../../src/storage/connections/credential_store.ts";
import {
  listConnectedUsers,
  readCredential,
  removeCredential,
  saveCredential,
} from "../../src/storage/connections/credentials.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const [OLD_KEY, NEW_KEY] = ["o", "n"].map((letter) => letter.repeat(32));
const ID = { connection: "calendar", owner: "alice" };
const EXPIRED = {
  value: "old",
  refreshToken: "refresh-s3cret",
  refreshAt: 1,
  expiresAt: 2,
  origins: ["https://a.example"],
};
const RENEWED = { access_token: "new", token_type: "Bearer", refresh_token: "rotated", expires_in: 600 };
/** Every delay is one turn of the event loop. */
const CLOCK = {
  now: () => performance.now(),
  setTimeout: (callback) => void setTimeout(callback),
  setInterval: () => ({ cancel() {} }),
};

/** Stores `credential` for alice. `respond` answers for the token endpoint. */
async function createFixture(createStorage, credential = EXPIRED) {
  const db = await openDatabase(await createStorage());
  const source = { kind: "variable", text: OLD_KEY };
  const store = createCredentialStore(db);
  const vault = createVault(source, store);
  const logged = [];
  const recordLog = (...entry) => logged.push(JSON.stringify(entry));
  const fixture = {
    db,
    source,
    store,
    vault,
    logged,
    requestCount: 0,
    respond: () => Response.json(RENEWED),
    save: async (id, value) =>
      assert.ok(await saveCredential(db, id, await vault.encryptCredential(id, value))),
    load: createCredentialLoader({
      store,
      vault,
      clock: CLOCK,
      log: { warn: recordLog, error: recordLog },
      getBindingError: () => undefined,
      refreshTokens: (_id, { refreshToken }) =>
        refreshTokens({
          provider: {
            authorizationUrl: "https://id.example/",
            tokenUrl: "https://id.example/",
            clientId: "c",
            scopes: [],
          },
          isClientConfigured: true,
          fetch: () => Promise.try(fixture.respond, ++fixture.requestCount),
        }, refreshToken),
    }),
    [Symbol.asyncDispose]: db.close,
  };
  for (const id of ["alice", "bob"]) await createUser(db, { id, username: id, isAdmin: false });
  await fixture.save(ID, credential);
  return fixture;
}

test("only a refusal of the grant asks for a reconnection", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const createError = (status, error) => () =>
    Response.json({ error, error_description: "refresh-s3cret" }, { status });
  for (
    const [respond, expected] of [
      [createError(400, "invalid_grant"), "reconnect"],
      [createError(200, "bad_refresh_token"), "reconnect"],
      [createError(401, "invalid_client"), "outage"],
      [createError(400, "temporarily_unavailable"), "outage"],
      [createError(429, "rate_limit"), "outage"],
      [createError(500, "invalid_grant"), "outage"],
      [() => new Response("<h1>Blocked</h1>", { status: 403 }), "outage"],
      [() => Promise.reject(new TypeError("connection refused")), "outage"],
      [() => Response.json({ ...RENEWED, access_token: "a\r\nb" }), "outage"],
      [
        () => new Response(new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(4096)) })),
        "outage",
      ],
      [
        () => Response.json({ ...RENEWED, token_type: "bot", id_token: "opaque", expires_in: "60" }),
        "connected",
      ],
    ]
  ) {
    await fixture.save(ID, EXPIRED);
    fixture.respond = respond;
    assert.equal((await fixture.load(ID)).status, expected, fixture.logged.at(-1));
  }
  assert.doesNotMatch(fixture.logged.join(), /s3cret/);
});

test("a token that has not expired is used during an outage, without a request for each call", async (createStorage) => {
  await using fixture = await createFixture(createStorage, { ...EXPIRED, expiresAt: Date.now() + 60_000 });
  fixture.respond = () => new Response(null, { status: 503 });
  for (const _ of [1, 2]) assert.equal((await fixture.load(ID)).credential.value, "old");
  assert.equal(fixture.requestCount, 1);
});

test("a response without a refresh token or a lifetime keeps the first and drops the second", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  fixture.respond = () => Response.json({ access_token: "new" });
  const { issuedAt, refreshAt, ...credential } = (await fixture.load(ID)).credential;
  assert.deepEqual(credential, {
    value: "new",
    refreshToken: EXPIRED.refreshToken,
    origins: EXPIRED.origins,
  });
  assert.equal(refreshAt - issuedAt, 15 * 60_000);
});

test("the lease of a replica that crashed before its request expires, and the refresh succeeds", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  assert.ok(await fixture.store.setRefreshLease(await readCredential(fixture.db, ID), "crashed", 100));
  assert.equal((await fixture.load(ID)).credential.value, "new");
  assert.equal(fixture.requestCount, 1);
});

test("refreshed tokens are saved once the database is available again", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const { updateCredential } = fixture.store;
  let failureCount = 0;
  fixture.store.updateCredential = (...args) =>
    ++failureCount <= 3 ? Promise.reject(new Error("unavailable")) : updateCredential(...args);
  assert.equal((await fixture.load(ID)).credential.refreshToken, "rotated");
  assert.equal(fixture.requestCount, 1);
});

test("a disconnection during a refresh stays in force", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  fixture.respond = () => removeCredential(fixture.db, ID).then(() => Response.json(RENEWED));
  assert.equal((await fixture.load(ID)).status, "missing");
});

test("a key rotation during a refresh loses no token", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  fixture.respond = async () => {
    fixture.source.text = `${NEW_KEY},${OLD_KEY}`;
    await reencryptCredentials(fixture.db, fixture.source);
    return Response.json(RENEWED);
  };
  await fixture.load(ID);
  const vault = createVault({ kind: "variable", text: NEW_KEY }, fixture.store);
  assert.equal(vault.decryptCredential(await readCredential(fixture.db, ID)).refreshToken, "rotated");
});

test("a value that was encrypted before a rotation cannot be saved after it", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const encrypted = await fixture.vault.encryptCredential(ID, EXPIRED);
  await reencryptCredentials(fixture.db, { kind: "variable", text: `${NEW_KEY},${OLD_KEY}` });
  assert.equal(await saveCredential(fixture.db, ID, encrypted), false);
});

test("a ciphertext that is copied to another user or connection is unusable", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  for (const id of [{ ...ID, owner: "bob" }, { ...ID, connection: "tracker" }]) {
    await saveCredential(fixture.db, id, await readCredential(fixture.db, ID));
    assert.deepEqual(await fixture.load(id), { status: "reconnect" });
  }
});

test("a disabled user has no credential, and is not listed as connected", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  for (const connection of ["calendar", "tracker"]) await fixture.save({ connection, owner: "bob" }, EXPIRED);
  assert.deepEqual(await listConnectedUsers(fixture.db, ["calendar"]), ["alice", "bob"]);
  assert.deepEqual(await listConnectedUsers(fixture.db, ["calendar", "tracker"]), ["bob"]);
  await fixture.db.write([{ sql: "UPDATE users SET disabled = 1 WHERE id = 'alice'", params: [] }]);
  assert.deepEqual(await listConnectedUsers(fixture.db, ["calendar"]), ["bob"]);
  assert.deepEqual(await fixture.load(ID), { status: "missing" });
});
