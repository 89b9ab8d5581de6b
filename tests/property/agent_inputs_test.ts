import assert from "node:assert/strict";
import * as fc from "fast-check";
import { replaceLoneSurrogates } from "../../src/gateway/models/event_stream.ts";
import { isMalformed, parseArguments } from "../../src/gateway/models/tool_calls.ts";
import { getUnansweredCalls, pairToolCalls } from "../../src/gateway/runs/pairing.ts";
import { isObject } from "../../src/lib/json/parse.ts";
import { HttpError } from "../../src/gateway/http/responses.ts";
import { formatCursor, parsePageQuery, parseRunRequest } from "../../src/gateway/http/thread_requests.ts";
import { createPasteFilter, PASTED_NEWLINE } from "../../src/cli/terminal/paste.ts";
import { sanitizeForTerminal } from "../../src/cli/terminal/screen.ts";
import { assertProperty } from "../support/property.ts";
import { assertPaired } from "../support/threads.ts";

const callId = fc.constantFrom("", "a", "b", "c", "x".repeat(65));
const message = fc.oneof(
  fc.constant({ type: "human" }),
  fc.record({ type: fc.constant("ai"), tool_calls: fc.array(fc.record({ id: callId }), { maxLength: 3 }) }),
  fc.record({ type: fc.constant("tool"), tool_call_id: callId }),
);
const transcript = fc.array(message).map((all) => all.map((one, index) => ({ ...one, id: `m${index}` })));
const textWithEscapes = fc.string({
  unit: fc.constantFrom(..."\\ud8\x1b\x9b[\r\n\0", "\ud83d", "\ude00", "\u202e"),
});

Deno.test("pairing repairs any transcript, keeps its human and AI messages, and is idempotent", () =>
  assertProperty(fc.property(transcript, (messages) => {
    const paired = pairToolCalls(messages);
    assertPaired(paired);
    const getNonToolIds = (list) => list.filter(({ type }) => type !== "tool").map(({ id }) => id);
    assert.deepEqual(getNonToolIds(paired), getNonToolIds(messages));
    assert.equal(new Set(paired.map(({ id }) => id)).size, paired.length);
    assert.equal(pairToolCalls(paired), paired);
  })));

Deno.test("a paired transcript with a message dropped, repeated or moved is paired again", () =>
  assertProperty(
    fc.property(
      transcript,
      fc.nat(),
      fc.nat(),
      fc.boolean(),
      fc.boolean(),
      (messages, from, to, drops, adds) => {
        const paired = pairToolCalls([{ id: "first", type: "human" }, ...messages]);
        const moved = paired[from % paired.length];
        const mutated = paired.filter((one) => !drops || one !== moved);
        if (adds) mutated.splice(to % paired.length, 0, moved);
        assertPaired(pairToolCalls(mutated));
        const open = pairToolCalls(mutated, true);
        const unansweredIds = (getUnansweredCalls(open) ?? []).map(({ id }) => id);
        const last = open.findLastIndex(({ type }) => type !== "tool");
        assertPaired(unansweredIds.length > 0 ? open.slice(0, last) : open);
      },
    ),
  ));

Deno.test("tool arguments are the object that was written, or are marked", () =>
  assertProperty(fc.property(fc.json(), fc.nat(3), (json, missing) => {
    const args = parseArguments(json, false);
    if (isObject(JSON.parse(json))) {
      assert.deepEqual(args, JSON.parse(json));
      assert(isMalformed({ args: parseArguments(json.slice(0, -1 - missing), true) }));
    } else assert(isMalformed({ args }));
  })));

Deno.test("a request loses its lone surrogates and nothing else", () =>
  assertProperty(fc.property(textWithEscapes, (text) => {
    assert.equal(JSON.parse(replaceLoneSurrogates(JSON.stringify(text))), text.toWellFormed());
  })));

Deno.test("however text is split, no control character of it reaches the terminal", () =>
  assertProperty(fc.property(fc.array(textWithEscapes), (pieces) => {
    assert.doesNotMatch(pieces.map(sanitizeForTerminal).join(""), /[^\P{Cc}\t\n]|\u202e/u);
  })));

Deno.test("a paste loses its marks and ends no line, wherever the input is split", () => {
  const pasted = fc.string({ unit: fc.constantFrom(..."a[2\r\n\x1b😀") });
  return assertProperty(fc.property(pasted, fc.nat(30), (text, at) => {
    const input = [...`x\x1b[200~${text}\x1b[201~\r`];
    const keys = [input.slice(0, at).join(""), input.slice(at).join("")].map(createPasteFilter()).join("");
    assert.equal(keys, `x${text.replace(/\r\n?|\n/g, PASTED_NEWLINE)}\r`);
  }));
});

Deno.test("a run request is a message, a tool call or a 422", () => {
  const value = fc.oneof(fc.jsonValue(), fc.record({ name: fc.string(), args: fc.jsonValue() }));
  const body = fc.record({ message: value, agent: value, tool: value }, { requiredKeys: [] });
  return assertProperty(fc.property(body, (given) => {
    let request;
    try {
      request = parseRunRequest(given);
    } catch (error) {
      return assert(error instanceof HttpError && error.status === 422);
    }
    if ("tool" in request) assert(typeof request.tool.name === "string" && isObject(request.tool.args));
    else assert(request.message.trim() !== "" && typeof (request.agent ?? "") === "string");
  }));
});

Deno.test("a cursor gives back the position that it was made from", () =>
  assertProperty(
    fc.property(fc.record({ updatedAt: fc.integer({ min: 0, max: 2 ** 45 }), id: fc.uuid() }), (after) => {
      assert.deepEqual(parsePageQuery({ cursor: formatCursor(after) }).after, { ...after });
    }),
  ));
