import assert from "node:assert/strict";
import * as fc from "fast-check";
import { toCspSource } from "../../src/protocol/http/iframe_tickets.ts";
import { issueTicket, readTicket } from "../../src/gateway/http/iframes/tickets.ts";
import { connectChannel } from "../../src/web/plugin_api/channel.ts";
import { parseDescription } from "../../src/web/plugin_api/description.ts";
import { assertProperty } from "../support/property.ts";

const key = new Uint8Array(32).fill(7);
const scope = { namespace: "acme.notes", revision: "ab12" };
const claims = fc.record({ loginId: fc.string(), base: fc.string({ unit: "grapheme" }) }, {
  noNullPrototype: true,
});

Deno.test("a ticket gives back its claims, but not once it is edited or used for something else", () =>
  assertProperty(
    fc.property(claims, fc.nat(), fc.string({ unit: "binary", maxLength: 2 }), (given, index, inserted) => {
      const ticket = issueTicket(key, scope, given);
      assert.deepEqual(readTicket(key, scope, ticket), given);
      const edited = [...ticket].toSpliced(index % ticket.length, 1, inserted).join("");
      if (edited !== ticket) assert.equal(readTicket(key, scope, edited), undefined);
      assert.equal(readTicket(key, { ...scope, revision: "ab13" }, ticket), undefined);
      assert.equal(readTicket(key, { ...scope, namespace: "acme" }, ticket), undefined);
      assert.equal(readTicket(new Uint8Array(32), scope, ticket), undefined);
    }),
  ));

Deno.test("no URL makes a policy source that could add a source or a rule", () =>
  assertProperty(fc.property(fc.oneof(fc.domain(), fc.string()), fc.string(), (host, path) => {
    const url = `http://${host}/${path}`;
    fc.pre(URL.canParse(url));
    assert.match(toCspSource(url), /^('self'|http:\/\/[a-z0-9.-]+(:\d+)?\/[^\s;,]*)$/);
  })));

const mixWithJson = (valid) => fc.oneof({ arbitrary: valid, weight: 20 }, fc.jsonValue({ maxDepth: 1 }));
const label = mixWithJson(fc.string({ minLength: 1, maxLength: 125, size: "max" }));
const generateList = (fields) => mixWithJson(fc.array(mixWithJson(fc.record(fields)), { maxLength: 2 }));
const group = mixWithJson(
  fc.record({ label: label, icon: label, actions: generateList({ id: label, label: label }) }),
);
const description = fc.record({
  surfaces: generateList({
    id: mixWithJson(fc.stringMatching(/^[a-z]{1,4}$/)),
    title: label,
    navigation: mixWithJson(fc.record({ label: label, extra: label })),
  }),
  actions: fc.record({ "en-US": group }),
});

Deno.test("a description is refused, or reduced to short strings that pass the same check again", () =>
  assertProperty(fc.property(mixWithJson(description), (value) => {
    let read;
    try {
      read = parseDescription(value);
    } catch (error) {
      return assert.match(error.message, / must /);
    }
    assert.deepEqual(parseDescription(JSON.parse(JSON.stringify(read))), read);
    JSON.stringify(read, (name, part) => {
      assert.notEqual(name, "extra");
      if (/^(id|title|label)$/.test(name)) assert.ok(typeof part === "string" && part.length <= 120);
      return part;
    });
  })));

const method = fc.constantFrom("echo", "constructor", "__proto__", "toString");
const message = mixWithJson(
  fc.tuple(
    mixWithJson(fc.constantFrom("call", "return", "throw")),
    mixWithJson(fc.nat()),
    mixWithJson(method),
    mixWithJson(fc.constant([1])),
  ),
);

Deno.test("a message on an iframe's channel is answered once or refused, and reaches only offered methods", () =>
  assertProperty(fc.asyncProperty(message, async (sent) => {
    const outcomes = [];
    const port = { postMessage: (text) => outcomes.push(JSON.parse(text)[0]) };
    connectChannel(port, { echo: (value) => value }, { onViolation: () => outcomes.push("violation") });
    port.onmessage({ data: JSON.stringify(sent) });
    await Promise.resolve();
    assert.equal(outcomes.length, 1);
    if (outcomes[0] === "return") assert.deepEqual([sent[0], sent[2]], ["call", "echo"]);
  })));
