import assert from "node:assert/strict";
import { EventRecorder } from "../../src/gateway/events/event_recorder.ts";
import { MAX_FAILURES_PER_WINDOW } from "../../src/gateway/events/failure_limiter.ts";
import { createLog } from "../../src/lib/log/log.ts";
import { StorageUnavailableError } from "../../src/storage/database.ts";
import { buildEventInsert, observeCommittedEvents } from "../../src/storage/events/insert_events.ts";
import { listEvents } from "../../src/storage/events/list_events.ts";
import { getUsedTokens, listUsage } from "../../src/storage/events/list_usage.ts";
import { deleteExpiredEvents } from "../../src/storage/events/retention.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createFakeClock } from "../support/fake_clock.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const DAY_MS = 86_400_000;
const START_TIME = Date.UTC(2026, 0, 10, 12);
const CALL = { type: "action.call", userId: "alice-id", plugin: "notes", target: "notes/save", via: "http" };
const USAGE = { model: "fast", input_tokens: 10, cached_tokens: 4, output_tokens: 5, cost: 0.0000015 };
const MODEL_USAGE = { type: "model.usage", userId: "alice-id", target: "fast", usage: USAGE };

async function createFixture(createStorage) {
  const db = await openDatabase(await createStorage());
  await db.write(["Alice", "Bob"].map((name) => ({
    sql: `INSERT INTO users (id, username, username_key, is_admin, roles, created_at)
      VALUES ($1, $2, $3, 0, '[]', 0)`,
    params: [`${name.toLowerCase()}-id`, name, name.toLowerCase()],
  })));
  const clock = createFakeClock();
  const fixture = { db, clock, time: START_TIME, write: db.write };
  const log = createLog("json", () => {});
  const events = new EventRecorder({ write: (each) => fixture.write(each) }, log, clock, () => fixture.time);
  return Object.assign(fixture, {
    events,
    async listStored(query = {}) {
      await events.flush();
      return (await listEvents(db, { limit: 1000, ...query })).items;
    },
    async [Symbol.asyncDispose]() {
      await events[Symbol.asyncDispose]();
      log.flush();
      await db.close();
    },
  });
}

test("an event is stored with its actor's username, without an explicit flush", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const written = Promise.withResolvers();
  fixture.write = (statements) => fixture.db.write(statements).finally(written.resolve);
  fixture.events.emit({ ...CALL, requestId: "request-1" });
  await fixture.clock.advance(1000);
  await written.promise;
  assert.deepEqual((await listEvents(fixture.db, { limit: 10 })).items, [{
    time: "2026-01-10T12:00:00.000Z",
    type: "action.call",
    user: "Alice",
    plugin: "notes",
    target: "notes/save",
    outcome: "ok",
    detail: null,
    via: "http",
    request_id: "request-1",
  }]);
});

test("pages list every event once, newest first, although similar calls share rows", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  for (let index = 0; index < 1500; index++) {
    fixture.time += [0, 1, 5][index % 3];
    const target = index % 4 === 0 ? `action-${index}` : "save";
    fixture.events.emit({
      ...CALL,
      target,
      userId: index % 7 ? "alice-id" : "bob-id",
      requestId: `${index}`,
    });
  }
  await fixture.events.flush();
  const items = [];
  let cursor;
  while (cursor !== null) {
    const page = await listEvents(fixture.db, { limit: 37, cursor });
    items.push(...page.items);
    cursor = page.cursor;
  }
  assert.equal(items.length, 1500);
  assert.equal(new Set(items.map((item) => item.request_id)).size, 1500);
  const times = items.map(({ time }) => time);
  assert.deepEqual(times, times.toSorted().reverse());
  assert((await fixture.db.readOne("SELECT COUNT(*) AS row_count FROM events", [])).row_count < 400);
});

test("filters select by user, type, plugin and time, inside a shared row too", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const emitted = [CALL, CALL, CALL, { type: "login", userId: "bob-id" }, { ...CALL, plugin: "orders" }];
  for (const [index, event] of emitted.entries()) {
    fixture.time = START_TIME + index;
    fixture.events.emit({ ...event, requestId: `${index}` });
  }
  const listIds = async (query) => (await fixture.listStored(query)).map((item) => item.request_id).join("");
  assert.equal(await listIds({ user: "ALICE" }), "4210");
  assert.equal(await listIds({ type: "login" }), "3");
  assert.equal(await listIds({ user: "alice", type: "login" }), "");
  assert.equal(await listIds({ plugin: "orders" }), "4");
  assert.equal(await listIds({ since: START_TIME + 1, until: START_TIME + 2 }), "1");
});

test("text that a database would refuse is stored with replacements", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  fixture.events.emit({ ...CALL, target: `a\0\ud800${"x".repeat(5000)}` });
  assert.equal((await fixture.listStored())[0].target, `a\ufffd\ufffd${"x".repeat(197)}`);
});

test("a flood of refusals is stored as a count, and hides no other user's events", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const refusal = { type: "access.denied", userId: "alice-id", outcome: "denied" };
  for (let index = 0; index < 5000; index++) fixture.events.emit({ ...refusal, target: `${index}` });
  fixture.events.emit({ ...refusal, userId: "bob-id" });
  await fixture.clock.advance(60_000);
  const stored = await fixture.listStored({ user: "alice" });
  assert.equal(stored.length, MAX_FAILURES_PER_WINDOW + 1);
  assert.equal(stored.find(({ outcome }) => outcome === "suppressed").detail, "4700");
  assert.equal((await fixture.listStored({ user: "bob" })).length, 1);
});

test("a flood of failed calls does not hide a call of another tool that was cancelled", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const call = { type: "tool.call", userId: "alice-id", durationMs: 1 };
  for (let index = 0; index < 2 * MAX_FAILURES_PER_WINDOW; index++) {
    fixture.events.emit({ ...call, target: `absent_${index}`, outcome: "unknown" });
    fixture.events.emit({ ...call, plugin: "orders", target: "find_order", outcome: "error" });
  }
  fixture.events.emit({ ...call, plugin: "orders", target: "refund", outcome: "cancelled" });
  const stored = await fixture.listStored();
  assert.equal(stored.length, 2 * MAX_FAILURES_PER_WINDOW + 1);
  assert.ok(stored.some(({ target }) => target === "refund"));
});

for (const isCommitted of [false, true]) {
  const failure = isCommitted ? "whose acknowledgement is lost" : "that fails in an outage";
  test(`a batch ${failure} is stored once`, async (createStorage) => {
    await using fixture = await createFixture(createStorage);
    fixture.write = async (statements) => {
      if (isCommitted) await fixture.db.write(statements);
      throw new StorageUnavailableError("timeout");
    };
    fixture.events.emit(MODEL_USAGE);
    for (let attempt = 0; attempt < 5; attempt++) await fixture.events.flush();
    fixture.write = fixture.db.write;
    assert.equal((await fixture.listStored()).length, 1);
    assert.equal(await getUsedTokens(fixture.db, "alice-id", START_TIME), 15);
  });
}

test("an administrative event commits or rolls back with its change", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const reported = [];
  const db = observeCommittedEvents(fixture.db, ({ target }) => reported.push(target));
  for (const target of ["Bob", "absent"]) {
    await db.write([
      buildEventInsert({ type: "user.disable", via: "command", target }),
      {
        sql: "UPDATE users SET disabled = 1 WHERE username = $1 RETURNING id",
        params: [target],
        guard: true,
      },
    ]);
  }
  assert.deepEqual((await fixture.listStored()).map(({ user, target }) => [user, target]), [[null, "Bob"]]);
  assert.deepEqual(reported, ["Bob"]);
});

test("usage is totalled by user, model, plugin and UTC day, without refused calls", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const { events, db } = fixture;
  fixture.time = Date.UTC(2026, 0, 11) - 1;
  events.emit(MODEL_USAGE);
  events.emit(CALL);
  events.emit({ ...CALL, outcome: "busy" });
  fixture.time++;
  events.emit({ ...MODEL_USAGE, isEstimated: true });
  events.emit({ ...CALL, type: "tool.call", userId: "bob-id" });
  await events.flush();
  const listValues = async (query) => (await listUsage(db, query)).map(Object.values);
  assert.deepEqual(await listValues({ by: "user" }), [
    ["Alice", 20, 10, 8, 15, 0.000003, 0, 1],
    ["Bob", 0, 0, 0, 0, 0, 1, 0],
  ]);
  assert.deepEqual(await listValues({ by: "model" }), [["fast", 20, 10, 8, 15, 0.000003, 0, 0]]);
  assert.deepEqual(await listValues({ by: "plugin" }), [["notes", 0, 0, 0, 0, 0, 1, 1]]);
  assert.deepEqual(await listValues({ by: "day" }), [
    ["2026-01-10", 10, 5, 4, 0, 0.0000015, 0, 1],
    ["2026-01-11", 10, 5, 4, 15, 0.0000015, 1, 0],
  ]);
  assert.deepEqual(await listValues({ by: "plugin", since: fixture.time }), [["notes", 0, 0, 0, 0, 0, 1, 0]]);
});

test("removing a user removes their usage and keeps their events", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  fixture.events.emit(MODEL_USAGE);
  await fixture.events.flush();
  fixture.events.emit(MODEL_USAGE);
  await fixture.db.write([{ sql: "DELETE FROM users WHERE id = 'alice-id'", params: [] }]);
  assert.deepEqual((await fixture.listStored()).map(({ user }) => user).sort(), ["Alice", "alice-id"]);
  assert.deepEqual(await fixture.db.read("SELECT * FROM user_usage", []), []);
  assert.equal((await listUsage(fixture.db, { by: "model" }))[0].input_tokens, 20);
});

test("retention deletes a limited number of expired rows at a time", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  for (let day = 0; day < 5; day++) {
    fixture.time = START_TIME + day * DAY_MS;
    fixture.events.emit({ ...CALL, requestId: `${day}` });
  }
  await fixture.events.flush();
  const deleteBatch = async () => (await deleteExpiredEvents(fixture.db, START_TIME + 3 * DAY_MS, 2)).length;
  assert.deepEqual([await deleteBatch(), await deleteBatch(), await deleteBatch()], [2, 1, 0]);
  assert.deepEqual((await fixture.listStored()).map((item) => item.request_id), ["4", "3"]);
});

test("each combination of filters returns its own events, among rows with no user or plugin", async (createStorage) => {
  await using fixture = await createFixture(createStorage);
  const combinations = [undefined, "alice", "bob"].flatMap((user) =>
    [undefined, "a", "b"].flatMap((plugin) =>
      [undefined, "action.call", "tool.call"].map((type) => ({ user, plugin, type }))
    )
  );
  const stored = combinations.filter(({ type }) => type);
  for (const [index, { user, plugin, type }] of stored.entries()) {
    fixture.time++;
    fixture.events.emit({ ...CALL, userId: user && `${user}-id`, plugin, type, requestId: `${index}` });
  }
  for (const filters of combinations) {
    const isMatch = (event) =>
      Object.entries(filters).every(([name, value]) => !value || event[name] === value);
    const expectedIds = stored.flatMap((event, index) => isMatch(event) ? [`${index}`] : []).reverse();
    assert.deepEqual((await fixture.listStored(filters)).map((item) => item.request_id), expectedIds);
  }
});
