import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createRunEvents } from "../../src/gateway/runs/run_events.ts";
import { applyRunEvent, INITIAL_RUN_STATE } from "../../src/protocol/http/run_state.ts";
import { assertProperty } from "../support/property.ts";

const MESSAGES = ["a", "b", "c"].map((id) => ({ id, type: "human", content: id }));
const APPROVALS = ["x", "y"].map((id) => ({ approval_id: id, call: { id, name: "pay", args: {} } }));
const snapshot = fc.record({
  title: fc.constantFrom("", "Title"),
  messages: fc.subarray(MESSAGES),
  approvals: fc.subarray(APPROVALS),
  partialId: fc.constantFrom("p", "q"),
});

Deno.test("a client that applies the events of each update has its state, and is sent nothing twice", () =>
  assertProperty(fc.property(fc.array(snapshot), (snapshots) => {
    let state;
    for (const [index, { partialId, ...fields }] of snapshots.entries()) {
      const expected = {
        ...fields,
        partial: { message_id: partialId, text: "t".repeat(index + 1) },
        wait: null,
        result: null,
      };
      const decisions = (state?.approvals ?? []).map(({ approval_id }) => [approval_id, true])
        .filter(([id]) => !expected.approvals.some(({ approval_id }) => approval_id === id));
      const events = createRunEvents("run", state, { ...expected, decisions });
      state = events.reduce(applyRunEvent, state ?? INITIAL_RUN_STATE);
      const approvals = state.approvals.toSorted((a, b) => a.approval_id.localeCompare(b.approval_id));
      assert.deepEqual({ ...state, approvals }, expected);
      assert.deepEqual(createRunEvents("run", state, expected), []);
    }
  })));
