import assert from "node:assert/strict";
import { posix } from "node:path";
import * as fc from "fast-check";
import { isAssetPath, parseAssetManifest } from "../../src/protocol/registration/asset_manifest.ts";
import {
  EMPTY_REGISTRATION,
  extendRegistration,
} from "../../src/protocol/registration/registration_rules.ts";
import { isWithinByteLimit, isWithinLength, truncateCodePoints } from "../../src/lib/text/length.ts";
import { assertProperty } from "../support/property.ts";

const MANIFEST = { schema_version: 1, entry: "a.js", files: ["a.js", "b/c.css"] };
const TOOL = {
  name: "t",
  description: "d",
  inputSchema: { type: "object", properties: { a: { type: "string" } } },
  needsApproval: false,
};
const VALID = {
  contributions: [{
    namespace: "a",
    title: "A",
    enabled: true,
    fields: [{ key: "k", title: "K", kind: "integer", default: 1, minimum: 0 }],
    frontend: {
      transport: "assets-v1",
      module: "a",
      publicFields: ["k"],
      manifest: JSON.stringify(MANIFEST),
    },
    actions: ["run"],
    tools: [TOOL],
  }],
  tools: [TOOL],
  middleware: [{ name: "m", hooks: ["afterModel"] }],
  routes: [{ prefix: "/a/", operations: ["ls", "read", "write"] }],
  schedules: [{ name: "s", cron: "0 * * * *", timezone: "Europe/Oslo", scope: "per_user" }],
  webhooks: [{ name: "w", scope: "shared" }],
};
const GRANTS = ["middleware", "routes", "schedules", "webhooks"];

const listPaths = (value, path = []) =>
  typeof value === "object"
    ? Object.keys(value).flatMap((key) => [[...path, key], ...listPaths(value[key], [...path, key])])
    : [];

/** Generates copies of `valid` with one value replaced. */
const createMutations = (valid) =>
  fc.tuple(
    fc.constantFrom(...listPaths(valid)),
    fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.string(), fc.constant({ toString: false })),
  ).map(
    ([path, value]) => {
      const copy = JSON.parse(JSON.stringify(valid));
      path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = value;
      return copy;
    },
  );

/** Returns `undefined` for a rule violation. Rethrows any other error, which has no `cause`. */
function runValidator(validate) {
  try {
    return validate();
  } catch (error) {
    if (!("cause" in error)) throw error;
  }
}

Deno.test("a registration is refused by a rule, or is accepted again unchanged after a JSON round trip", async () => {
  assert.ok(runValidator(() => extendRegistration(EMPTY_REGISTRATION, VALID, GRANTS)));
  await assertProperty(fc.property(createMutations(VALID), (registration) => {
    const accepted = runValidator(() => extendRegistration(EMPTY_REGISTRATION, registration, GRANTS));
    if (!accepted) return;
    const json = JSON.stringify(accepted);
    assert.equal(JSON.stringify(extendRegistration(EMPTY_REGISTRATION, JSON.parse(json), GRANTS)), json);
  }));
});

Deno.test("a manifest is refused by a rule, or parses to its own content", async () => {
  await assertProperty(fc.property(createMutations(MANIFEST), fc.nat(2), (manifest, indent) => {
    const accepted = runValidator(() => parseAssetManifest(JSON.stringify(manifest, null, indent)));
    if (accepted) assert.deepEqual(accepted, manifest);
  }));
});

Deno.test("a valid asset path stays inside its root, as a path and as a URL", async () => {
  await assertProperty(
    fc.property(
      fc.string({ unit: fc.constantFrom("a", "a", "/", ".", "..", "\\", "%2e", "?", "-", "\n") }),
      (path) => {
        if (!isAssetPath(path)) return;
        assert.equal(posix.join("/root", path), `/root/${path}`);
        assert.equal(new URL(path, "http://localhost/root/").pathname, `/root/${path}`);
      },
    ),
  );
});

Deno.test("lengths count code points, and sizes UTF-8 bytes", async () => {
  await assertProperty(fc.property(fc.string({ unit: "binary" }), fc.nat(30), (text, max) => {
    assert.equal(truncateCodePoints(text, max), [...text].slice(0, max).join(""));
    assert.equal(isWithinLength(text, max), [...text].length <= max);
    assert.equal(isWithinByteLimit(text, max), Buffer.byteLength(text) <= max);
  }));
});
