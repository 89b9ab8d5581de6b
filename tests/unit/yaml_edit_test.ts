import assert from "node:assert/strict";
import { removeYamlItem, setYamlValue } from "../../src/cli/packages/yaml_edit.ts";

Deno.test("an entry is appended, even if the list is missing, null or empty", () => {
  const cases = [
    ["", "plugins:\n  - use: a\n"],
    ["# only a comment", "# only a comment\nplugins:\n  - use: a\n"],
    ["plugins: []   # none\nauth: {}\n", "plugins:   # none\n  - use: a\nauth: {}\n"],
    ["plugins: # none\n# - use: b\n", "plugins: # none\n  - use: a\n# - use: b\n"],
    ["server:\r\n    port:   1", "server:\r\n    port:   1\r\nplugins:\r\n  - use: a\r\n"],
    ['{"server": {}}', '{"server": {}, "plugins":[{"use":"a"}]}'],
  ];
  for (const [text, edited] of cases) assert.equal(setYamlValue(text, ["plugins", 0], { use: "a" }), edited);
  assert.equal(
    setYamlValue("plugins:\n- use: b\n  # ui: trusted\n\n# Sign-in\nauth: {}\n", ["plugins", 1], {
      use: "a",
    }),
    "plugins:\n- use: b\n  # ui: trusted\n- use: a\n\n# Sign-in\nauth: {}\n",
  );
});

Deno.test("a boolean is set in place, or added above the nested keys", () => {
  const cases = [
    ["plugins:\n  - enabled:   yes   # why\n", "plugins:\n  - enabled:   false   # why\n"],
    ["plugins:\n  - enabled: # why\n", "plugins:\n  - enabled: false # why\n"],
    [
      "plugins:\n  - use: a\n    config:\n      b: 1\n",
      "plugins:\n  - use: a\n    enabled: false\n    config:\n      b: 1\n",
    ],
    ["plugins: [{ use: a }]", 'plugins: [{ use: a, "enabled":false }]'],
  ];
  for (const [text, edited] of cases) {
    assert.equal(setYamlValue(text, ["plugins", 0, "enabled"], false), edited);
  }
});

Deno.test("removing an entry keeps the comments around it", () => {
  const text = "plugins:\n  # first\n  - use: a # inside\n    # inside\n  # second\n  -\n    use: b\n# end\n";
  assert.equal(
    removeYamlItem(text, "plugins", 0),
    "plugins:\n  # first\n  # second\n  -\n    use: b\n# end\n",
  );
  assert.equal(
    removeYamlItem(text, "plugins", 1),
    "plugins:\n  # first\n  - use: a # inside\n    # inside\n  # second\n# end\n",
  );
});

Deno.test("a grant added to one entry never reaches another through an anchor", () => {
  const text = "plugins:\n  - permissions: &shared\n      net: [a]\n  - permissions: *shared\n";
  assert.throws(() => setYamlValue(text, ["plugins", 0, "permissions", "net", 1], "b"), /by hand/);
  assert.throws(() => removeYamlItem(text, "plugins", 0), /by hand/);
  assert.equal(
    setYamlValue(text, ["plugins", 1, "permissions", "net", 1], "b"),
    text.replace(" *shared\n", "\n      net:\n        - a\n        - b\n"),
  );
});

Deno.test("a value whose objects have no prototype is written like any other", () => {
  const value = { __proto__: null, nested: { __proto__: null, key: 1 } };
  assert.equal(setYamlValue("", ["a"], value), "a:\n  nested:\n    key: 1\n");
});
