/** What the gateway parses from sandboxes and MCP servers, besides registrations and store requests. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { countValues } from "../../src/gateway/plugins/runtimes/deno/registration_parser.ts";
import { findDenials } from "../../src/gateway/plugins/runtimes/mcp/denials.ts";
import { parseServerMessage } from "../../src/gateway/plugins/runtimes/mcp/server_message.ts";
import { decodeMessage } from "../../src/protocol/ipc/decode_message.ts";
import { ProtocolError } from "../../src/protocol/ipc/frames.ts";
import { ToGateway } from "../../src/protocol/ipc/messages.ts";
import { compileCron } from "../../src/protocol/registration/cron.ts";
import { parseSchedule } from "../../src/protocol/registration/trigger_rules.ts";
import { assertProperty, createStringArbitrary } from "../support/property.ts";

const encodeJson = (value) => new TextEncoder().encode(JSON.stringify(value));

Deno.test("a frame is a ProtocolError, or a message with the operation and scope of its head", () => {
  const kind = fc.oneof(fc.constantFrom(...Object.values(ToGateway)), fc.nat(255));
  const head = fc.oneof(
    fc.stringMatching(/^-?\d{1,3} (get|commit|open|drop)( user| shared| other)?\n?$/),
    fc.constantFrom("", "failed", "timeout"),
    fc.string(),
  );
  return assertProperty(fc.property(kind, head, fc.uint8Array(), (kind, head, body) => {
    let message;
    try {
      message = decodeMessage({ kind, id: 1, head, body });
    } catch (error) {
      return assert(error instanceof ProtocolError, error);
    }
    assert.notEqual(message.kind, "timeout");
    if (message.type !== "store" && message.type !== "file") return;
    const scope = message.type === "file" ? [] : [message.isShared ? "shared" : "user"];
    assert.equal([message.callId, message.operation, ...scope].join(" "), head.replace(/^0+(?=\d)/, ""));
    assert.notEqual(message.operation, "drop");
  }));
});

Deno.test("a server's JSON-RPC message parses to itself, and a damaged one to a message or to nothing", () =>
  assertProperty(fc.property(fc.jsonValue(), fc.nat(), fc.nat(255), (result, offset, byte) => {
    const message = { jsonrpc: "2.0", id: 1, result };
    const bytes = encodeJson(message);
    assert.equal(JSON.stringify(parseServerMessage(bytes)), JSON.stringify(message));
    const damaged = parseServerMessage(bytes.with(offset % bytes.length, byte));
    assert.ok(damaged === undefined || damaged.jsonrpc === "2.0");
  })));

Deno.test("no string hides values from countValues", () => {
  const countDescendants = (value) =>
    Object.values(typeof value === "object" ? value ?? [] : [])
      .reduce((count, child) => count + 1 + countDescendants(child), 0);
  return assertProperty(fc.property(createStringArbitrary(...'"\\,[{a'), fc.jsonValue(), (text, value) => {
    const document = { [text]: [text, value] };
    assert.ok(countValues(encodeJson(document)) >= countDescendants(document));
  }));
});

Deno.test("the grant suggested for a denial names one subject, and never a kernel directory", () => {
  const subject = createStringArbitrary(
    "/",
    "/proc",
    "/dev",
    "/a",
    "/bin/a",
    "/proc/bin/a",
    "] }",
    ...",'\"\\\n ",
  );
  const kind = fc.constantFrom("read", "write", "net", "env", "run");
  const spec = { permissions: { read: ["/a"], execute: [] } };
  return assertProperty(fc.property(kind, subject, (kind, subject) => {
    const denials = findDenials(
      `Requires ${kind} access to "${subject}"\nPermission denied: '${subject}'`,
      spec,
    );
    assert.equal(denials[0].kind, kind);
    for (const { kind, subject, grant } of denials) {
      if (grant === null || grant === "permissions: { data: true }") continue;
      const [, grantedKind, list] = /^permissions: \{ (read|write|net|env|execute): (\[.*\]) \}$/.exec(grant);
      assert.deepEqual([grantedKind, JSON.parse(list)], [kind, [subject]]);
      if (kind !== "net" && kind !== "env") assert.doesNotMatch(subject, /^\/((proc|dev)(\/|$)|$)/);
    }
  }));
});

Deno.test("a schedule is refused by a rule, or its occurrences are strictly increasing", () => {
  const field = fc.oneof(
    { arbitrary: fc.constantFrom("*", "*", "*", "1", "2", "*/5", "1-3", "2,4"), weight: 12 },
    createStringArbitrary(..."0139*,/?#+-LW", "MON", "FEB"),
  );
  const cron = fc.array(field, { minLength: 5, maxLength: 6 }).map((fields) => fields.join(" "));
  const timezone = fc.constantFrom("UTC", "Europe/Oslo", "Australia/Lord_Howe", "America/Santiago", "+01:00");
  // The hours in which those zones change their offsets.
  const start = fc.constantFrom(
    "2027-03-28T00:30Z",
    "2027-10-31T00:30Z",
    "2027-04-03T14:45Z",
    "2027-09-05T03:59Z",
  );
  return assertProperty(fc.property(cron, timezone, start, (cron, timezone, start) => {
    let schedule;
    try {
      schedule = parseSchedule({ name: "job", cron, timezone }, ["schedules"]);
    } catch (error) {
      return assert.match(error.message, /^Invalid schedule "job"/);
    }
    const findOccurrence = compileCron(schedule);
    const first = findOccurrence(Date.parse(start));
    assert.ok(first > Date.parse(start) && findOccurrence(first) > first);
  }));
});
