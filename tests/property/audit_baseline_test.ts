import assert from "node:assert/strict";
import * as fc from "fast-check";
import { readBaseline } from "../../src/cli/audit/baseline.ts";
import { compareAccess } from "../../src/cli/audit/compare_access.ts";
import { assertProperty } from "../support/property.ts";

const EMPTY_SUBJECT = { grants: {}, restrictions: {}, code: {} };
const CURRENT = {
  version: 1,
  subjects: {
    "sandbox": EMPTY_SUBJECT,
    "tool policy": EMPTY_SUBJECT,
    "plugin a": { ...EMPTY_SUBJECT, grants: { env: ["TOKEN"], net: ["a.test"], read: ["/srv"] } },
  },
};

Deno.test("a baseline is refused with its path, or reports a grant that it lacks", async () => {
  await using stack = new AsyncDisposableStack();
  const path = stack.adopt(await Deno.makeTempFile(), (path) => Deno.remove(path));
  const kind = fc.constantFrom("env", "net", "read", "roles", "approve", "constructor", "__proto__");
  const values = fc.dictionary(kind, fc.array(fc.string(), { maxLength: 2 }));
  const subject = fc.record({ grants: values, restrictions: values, code: values });
  const name = fc.constantFrom("plugin a", "sandbox", "constructor", "__proto__");
  const subjects = fc.dictionary(name, fc.oneof({ weight: 9, arbitrary: subject }, fc.jsonValue()));
  let acceptedCount = 0;
  await assertProperty(fc.asyncProperty(subjects, async (subjects) => {
    const access = {
      version: 1,
      subjects: { "sandbox": EMPTY_SUBJECT, "tool policy": EMPTY_SUBJECT, ...subjects },
    };
    await Deno.writeTextFile(path, JSON.stringify({ access }));
    const baseline = await readBaseline(path).catch((error) => assert(error.message.startsWith(path), error));
    if (!baseline) return;
    acceptedCount++;
    assert.equal(
      compareAccess(baseline, CURRENT, []).widened.includes("plugin a gains env: TOKEN"),
      !subjects["plugin a"]?.grants.env?.includes("TOKEN"),
    );
  }));
  assert.ok(acceptedCount > 0);
});
