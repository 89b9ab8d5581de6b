import assert from "node:assert/strict";
import { createRedactor } from "../../src/lib/text/redaction.ts";
import { interpolateVariables } from "../../src/launcher/config/interpolation.ts";
import { parseTestConfig, setEnvironmentVariables } from "../support/planning.ts";

const parseConfig = (config) => parseTestConfig({ path: "/no-such-home" }, config);
const parsePlugin = (record) => parseConfig({ plugins: [{ use: "a.ts", ...record }] }).plugins[0];
const parseSettings = (yaml) => parseConfig(`plugins:\n  - use: a.ts\n    config: ${yaml}`).plugins[0].config;
const expandTemplate = (template) =>
  interpolateVariables(template, (name) => ({ SET: "v", EMPTY: "", RAW: "${SET}$$" })[name]).value;

function assertRefused(action, expected) {
  assert.throws(action, ({ message }) => {
    assert.match(message, expected);
    assert.doesNotMatch(message, /hunter2/);
    return true;
  });
}

Deno.test("each Compose operator distinguishes set, empty and unset variables", () => {
  const cases = { ":-": ["v", "x", "x"], "-": ["v", "", "x"], ":+": ["x", "", ""], "+": ["x", "x", ""] };
  for (const [operator, expected] of Object.entries(cases)) {
    assert.deepEqual(
      ["SET", "EMPTY", "UNSET"].map((name) => expandTemplate(`\${${name}${operator}x}`)),
      expected,
    );
  }
});

Deno.test("a template expands nested expressions, bare names and escapes", () => {
  const cases = {
    "sk-${SET}-$SET": "sk-v-v",
    "${UNSET:-${EMPTY:-$SET}}": "v",
    "${SET:-${UNSET}}": "v",
    '${UNSET:-{"a": {}}}!': '{"a": {}}!',
    "${SET:?no}${EMPTY?no}": "v",
    "a $${SET} $$ $5 } $": "a ${SET} $ $5 } $",
    "$$${SET}": "$v",
    "${RAW}": "${SET}$$",
  };
  for (const [template, expected] of Object.entries(cases)) assert.equal(expandTemplate(template), expected);
});

Deno.test("dollar signs in a value with no ${ stay literal", () => {
  for (const value of ["pa$$word", "Explain $SET.", "^\\d+$", "$2b$10$abc", "Use $$x^2$$", "$"]) {
    assert.equal(expandTemplate(value), value);
  }
});

Deno.test("a malformed expression is refused by position, even in an unused operand", () => {
  for (const template of ["${", "${}", "${1}", "${SET", "${SET:-a", "${SET/a/b}", "${SET:=a}", "${ SET }"]) {
    assertRefused(() => expandTemplate(`hunter2${template}`), /malformed variable at character 8;/);
  }
  assertRefused(() => expandTemplate("${SET:-${}}"), /malformed variable at character 8;/);
});

Deno.test("a required variable reports its message unexpanded", () => {
  assertRefused(() => expandTemplate("${UNSET?see $SET}"), /UNSET, which is not set; see \$SET$/);
  assertRefused(() => expandTemplate("${EMPTY:?ask ops}"), /\$EMPTY, which is empty; ask ops$/);
});

Deno.test("variables expand inside secrets, numbers, paths and hosts", () => {
  using _ = setEnvironmentVariables({ VARS_KEY: "hunter2", VARS_DIR: "/no-such-dir", VARS_HOST: "redis" });
  const { server, plugins: [{ permissions }] } = parseConfig({
    server: { port: "${VARS_UNSET:-81}", metrics_token: "sk-${VARS_KEY}" },
    plugins: [{
      use: "a.ts",
      permissions: { write: ["$VARS_DIR", "${VARS_DIR}/out"], net: ["${VARS_HOST}:6379"] },
    }],
  });
  assert.deepEqual([server.port, server.metricsToken], [81, "sk-hunter2"]);
  assert.deepEqual([permissions.write, permissions.net], [["/no-such-dir", "/no-such-dir/out"], [
    "redis:6379",
  ]]);
});

Deno.test("a secret with an empty or unexpanded part is refused", () => {
  using _ = setEnvironmentVariables({ VARS_EMPTY: "", VARS_KEY: "hunter2" });
  for (const secret of ["${VARS_UNSET:-}", "sk-${VARS_UNSET:-}", "sk-${VARS_EMPTY}", "", "sk-$VARS_KEY"]) {
    const configs = [
      { server: { metrics_token: secret } },
      { model: { provider: "anthropic", name: "m", api_key: secret } },
      { auth: { oidc: { issuer: "https://a.example", client_id: "a", client_secret: secret } } },
      { storage: { url: secret } },
    ];
    for (const config of configs) assertRefused(() => parseConfig(config), /empty|not expanded/);
  }
});

Deno.test("an empty variable in a plugin's config needs an explicit default", () => {
  using _ = setEnvironmentVariables({ VARS_EMPTY: "" });
  assertRefused(() => parsePlugin({ config: { key: "$VARS_EMPTY" } }), /config\.key comes from \$VARS_EMPTY/);
  assert.deepEqual(parsePlugin({ config: { key: "${VARS_EMPTY:-}" } }).config, { key: "" });
});

Deno.test("a variable's value cannot become a name, a grant or a source", () => {
  using _ = setEnvironmentVariables({
    VARS_SECRET: "hunter2",
    VARS_OPAQUE: "hunter2",
    VARS_URL: "https://a.example/hunter2",
  });
  for (const value of ["$VARS_SECRET", "${VARS_OPAQUE}", "$VARS_URL"]) {
    const records = [
      ...["env", "net", "read", "write"].map((kind) => ({ permissions: { [kind]: [value] } })),
      ...["name", "use", "source"].map((key) => ({ [key]: value })),
      { approve: [value] },
    ];
    for (const record of records) {
      assertRefused(() => parsePlugin(record), /config\.yaml:\d+: plugins\[0\]\./);
    }
    assertRefused(
      () => parseConfig({ agents: { a: { tool_groups: [value] } } }),
      /cannot come from a variable/,
    );
    assertRefused(() => parseConfig({ extensions: { extra_paths: [value] } }), /is not kept secret/);
  }
});

Deno.test("a variable that is named as a secret is refused in displayed text", () => {
  using _ = setEnvironmentVariables({ VARS_TOKEN: "hunter2" });
  const configs = [
    { server: { host: "$VARS_TOKEN" } },
    { model: { name: "m", base_url: "https://${VARS_TOKEN}.example" } },
    { agents: { default: { instructions: "Use ${VARS_TOKEN}." } } },
    { plugins: [{ use: "a.ts", permissions: { net: ["${VARS_TOKEN}:443"] } }] },
  ];
  for (const config of configs) assertRefused(() => parseConfig(config), /cannot come from \$VARS_TOKEN/);
});

Deno.test("any variable may give a path that exists", () => {
  using _ = setEnvironmentVariables({ VARS_CREDENTIALS: import.meta.filename });
  assert.deepEqual(parsePlugin({ permissions: { read: ["$VARS_CREDENTIALS"] } }).permissions.read, [
    import.meta.filename,
  ]);
});

Deno.test("a database password with an unencoded slash is not read as a port", () => {
  assertRefused(() => parseConfig({ storage: { url: "postgres://u:123/hunter2@db/x" } }), /percent-encoded/);
});

Deno.test("a misspelt default agent is refused with a suggestion", () => {
  for (const name of ["Default", "DEFAULT", "defualt", "defaults"]) {
    assertRefused(
      () => parseConfig(`agents:\n  ${name}: { tool_groups: [] }`),
      /:2: .*did you mean "default"\?/,
    );
  }
  assert.deepEqual(Object.keys(parseConfig({ agents: { default: {}, default2: {}, dev: {} } }).agents), [
    "default",
    "default2",
    "dev",
  ]);
});

Deno.test("a plugin's enabled setting is a boolean however it is written", () => {
  using _ = setEnvironmentVariables({ VARS_SWITCH: "no" });
  for (const word of ["no", "Off", '"no"', '"false"', "$VARS_SWITCH"]) {
    assert.deepEqual(parseSettings(`{ enabled: ${word} }`), { enabled: false });
  }
  assert.deepEqual(parseSettings("{ enabled: yes }"), { enabled: true });
});

Deno.test("another unquoted yes, no, on or off in a plugin's config is refused", () => {
  for (const yaml of ["{ verify: no }", "{ a: [{ b: ON }] }", "{ enabled: &word off, copy: *word }"]) {
    assertRefused(() => parseSettings(yaml), /:3: .* write true or false, or put it in quotes/);
  }
  assert.deepEqual(parseSettings(`{ country: "no", on: 'off', tagged: !!str yes }`), {
    country: "no",
    on: "off",
    tagged: "yes",
  });
});

Deno.test("a redactor replaces plain, escaped and multi-line secrets with their variable names", () => {
  const redact = createRedactor({ A: 'p"w/1', B: 'p"w/1-long', PEM: "line one\nline two", SHORT: "eu" });
  assert.equal(
    redact('p"w/1 p\\"w/1 p%22w%2F1 p"w/1-long line two europe'),
    "${A} ${A} ${A} ${B} ${PEM} europe",
  );
});
