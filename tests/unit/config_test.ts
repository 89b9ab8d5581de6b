import assert from "node:assert/strict";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { STARTER_CONFIG } from "../../src/launcher/config/home.ts";
import { parseTestConfig, setEnvironmentVariables } from "../support/planning.ts";
import { ROOT } from "../support/server.ts";

const readConfig = (config) => parseTestConfig({ path: "/no-such-home" }, config);
const FILE = "/no-such-home/config.yaml";

function getConfigError(config) {
  try {
    readConfig(config);
  } catch (error) {
    return error.message.replace(FILE, "config.yaml");
  }
  assert.fail(`accepted: ${JSON.stringify(config)}`);
}

Deno.test("an empty config means loopback, SQLite, no model and a default agent", () => {
  for (const text of ["", "# nothing\n", "{}", "server:\nplugins:\nmodel:\nagents:\n  default:\n"]) {
    const { server, auth, storage, models, agents, extensions, plugins } = readConfig(text);
    assert.deepEqual([server.host, server.port, auth.passwordLogin], ["127.0.0.1", 8000, true]);
    assert.deepEqual(storage, { kind: "sqlite", dir: "/no-such-home/db" });
    assert.deepEqual(agents, {
      default: { instructions: "", toolGroups: null, maxSteps: 50, model: undefined, access: undefined },
    });
    assert.deepEqual([models, plugins, extensions.enabled, extensions.trust], [[], [], true, "ask"]);
  }
});

Deno.test("the starter config turns notes and bookmarks on, and chaos off", () => {
  const plugins = readConfig(STARTER_CONFIG).plugins.map((
    { path, enabled, config },
  ) => [path, enabled && config.enabled]);
  assert.deepEqual(plugins, [
    [`${ROOT}/plugins/notes`, true],
    [`${ROOT}/plugins/bookmarks`, true],
    [`${ROOT}/plugins/chaos`, false],
  ]);
});

Deno.test("every key reaches the resolved config", () => {
  const config = readConfig(`
server: { host: "[::1]", port: 1, public_url: "https://Example.com/ai/", metrics_token: m,
  cors_origins: ["https://app.example.com/"], trusted_proxies: [10.0.0.0/8, "::1"] }
auth:
  password_login: false
  oidc: { issuer: "https://id.example.com/", client_id: a, client_secret: b, roles_claim: groups, admin_role: ops,
    scopes: [openid], extra_hosts: [keys.example.com] }
storage: { url: "postgres://u:p@db/x" }
model: { provider: anthropic, name: n, api_key: k, timeout_seconds: 0.5, max_retries: 0, max_output_tokens: 9 }
agents: { mute: { instructions: Be brief, tool_groups: [], max_steps: 2 } }
extensions: { enabled: false, trust: never, extra_paths: [more] }
plugins:
  - use: ./code/My café.ts:setUp
    required: true
    config: { deep: [{ a: null }] }
    permissions: { net: [a.example], read: [in], write: [/out/../elsewhere], env: [A], data: true, agent: [routes] }
    limits: { memory_mb: 128 }
    ui: trusted
    approve: [send]
    integrity: sha256-abc=
    source: npm:x
`);
  assert.deepEqual(config.server, {
    host: "::1",
    port: 1,
    publicUrl: "https://example.com/ai",
    corsOrigins: ["https://app.example.com"],
    trustedProxies: ["10.0.0.0/8", "::1"],
    metricsToken: "m",
  });
  assert.deepEqual(config.auth, {
    tokens: { maxDays: undefined, preApproved: "everyone" },
    passwordLogin: false,
    oidc: {
      issuer: "https://id.example.com/",
      clientId: "a",
      clientSecret: "b",
      rolesClaim: "groups",
      adminRole: "ops",
      scopes: ["openid"],
      extraHosts: ["keys.example.com"],
    },
  });
  assert.deepEqual(config.storage, { kind: "postgres", url: "postgres://u:p@db/x" });
  assert.deepEqual(config.models, [{
    access: undefined,
    key: "default",
    configPath: "model",
    provider: "anthropic",
    name: "n",
    baseUrl: "https://api.anthropic.com/v1",
    apiKey: "k",
    timeoutSeconds: 0.5,
    maxRetries: 0,
    maxOutputTokens: 9,
    contextTokens: undefined,
    images: true,
    options: {},
    price: undefined,
  }]);
  assert.deepEqual(Object.keys(config.agents), ["default", "mute"]);
  assert.deepEqual(config.agents.mute, {
    instructions: "Be brief",
    toolGroups: [],
    access: undefined,
    maxSteps: 2,
    model: "default",
  });
  assert.deepEqual(config.extensions.sources.at(-1), { scope: "extra_paths", path: "/no-such-home/more" });
  assert.deepEqual(config.plugins, [{
    access: undefined,
    tools: undefined,
    name: "My-café",
    use: "./code/My café.ts:setUp",
    path: "/no-such-home/code/My café.ts",
    exportName: "setUp",
    configLocation: `${FILE}:13`,
    enabled: true,
    required: true,
    config: { deep: [{ a: null }] },
    permissions: {
      net: ["a.example"],
      read: ["/no-such-home/in"],
      write: ["/elsewhere"],
      env: ["A"],
      data: true,
      sharedStore: false,
      connections: [],
      triggers: [],
      agent: ["routes"],
    },
    limits: { ...DEFAULT_LIMITS, memoryMb: 128, processes: 1 },
    isolation: "shared",
    ui: "trusted",
    approve: ["send"],
    integrity: "sha256-abc=",
    source: "npm:x",
    secrets: {},
  }]);
});

Deno.test("variables fill text, numbers, switches and a plugin's config", () => {
  using _ = setEnvironmentVariables({ CONFIG_PORT: "9001", CONFIG_ON: "true", CONFIG_KEY: "00123" });
  const { server, plugins: [plugin] } = readConfig({
    server: { port: "$CONFIG_PORT", metrics_token: "${CONFIG_KEY}" },
    plugins: [{
      use: "x.ts",
      required: "$CONFIG_ON",
      config: {
        enabled: "$CONFIG_ON",
        keys: ["$CONFIG_KEY"],
        price: "$5",
        literal: "$$HOME",
        part: "a $CONFIG_KEY",
      },
    }],
  });
  assert.deepEqual([server.port, server.metricsToken, plugin.required], [9001, "00123", true]);
  assert.deepEqual(plugin.config, {
    enabled: true,
    keys: ["00123"],
    price: "$5",
    literal: "$HOME",
    part: "a $CONFIG_KEY",
  });
});

Deno.test("a disabled plugin entry does not need its variables", () => {
  assert.equal(
    readConfig({ plugins: [{ use: "x.ts", enabled: false, config: { key: "$CONFIG_UNSET" } }] }).plugins
      .length,
    1,
  );
});

Deno.test("a config error gives the file, the line and the remedy", () => {
  using _ = setEnvironmentVariables({ CONFIG_EMPTY: "" });
  const cases = {
    "plugins:\n  - use: a.ts\n\n    permisions: {}":
      /^config.yaml:4: unknown key "permisions"; did you mean "permissions"\?$/,
    "plugins:\n  - use: a.ts\n    permissions:\n      run: [ls]":
      /:4: unknown key "run"; .* takes net, read, write, env, connections, data, shared_store, agent, triggers$/,
    "plugins:\n  - use: a.ts\n    permissions: { ffi: true }": /:3: unknown key "ffi"/,
    "server:\n  publicUrl: x": /:2: .*did you mean "public_url"/,
    "server:\n  port: 65536": /:2: server.port must be a whole number from 0 to 65535/,
    "server: 8000": /:1: server must be a mapping/,
    "server:\n  host: localhost:80": /:2: server.host must be a host name/,
    "server:\n  cors_origins:\n    - https://a.example\n    - '*'":
      /:4: server.cors_origins\[1\] must be an exact origin/,
    "server:\n  trusted_proxies: [10.0.0.0/33]": /:2: .* must be an IP address or a CIDR range/,
    "auth:\n  password_login: false": /:2: .*nobody could sign in/,
    "auth:\n  oidc:\n    issuer: https://a.example\n    client_id: 123":
      /:4: .*client_id must be text; put it in quotes/,
    "\nstorage:\n  url: $CONFIG_UNSET":
      /:3: storage.url needs the environment variable CONFIG_UNSET, which is not set/,
    "storage:\n  url: $CONFIG_EMPTY": /:2: storage.url comes from \$CONFIG_EMPTY, which is empty/,
    "storage:\n  url: mysql://a/b": /:2: storage.url must be a postgres:/,
    "\nmodel:\n  name: m": /:2: model.base_url is required/,
    "extensions:\n  extra_paths: a.ts": /:2: extensions.extra_paths must be a list/,
    "auth:\n  oidc: { issuer: 'https://a.example', client_id: a, admin_role: b }":
      /:2: .*needs auth.oidc.roles_claim/,
    "extensions:\n  trust: maybe": /:2: .* one of ask, always, never/,
    "plugins:\n  - name: a": /:2: plugins\[0\].use is required/,
    "plugins:\n  - use: npm:left-pad": /:2: .*`bulkhead plugins install`/,
    "plugins:\n  - { use: a.ts, name: ../b }": /:2: plugins\[0\].name must be/,
    "plugins:\n  - use: a/notes\n  - use: b/Notes.ts":
      /:3: .*duplicate name: "notes" is taken by .*config.yaml:2/,
    "plugins:\n  - use: a.ts\n    config:\n      id: 1234567890123456789":
      /:4: .*config.id .* put it in quotes/,
    "server: {}\nserver: {}": /:2: this key appears twice/,
    "server:\n\u00a0 port: 1": /:2: .*non-breaking space/,
    "server:\n\tport: 1": /:2: YAML is indented with spaces/,
    "server: {}\n---\nplugins: []": /:2: .*one YAML document/,
    "plugins: &loop\n  - use: a.ts\n    config: { a: *loop }": /:3: .*earlier, finished &anchor/,
  };
  for (const [text, expected] of Object.entries(cases)) assert.match(getConfigError(text), expected);
});

Deno.test("no message shows a value", () => {
  using _ = setEnvironmentVariables({ CONFIG_SECRET: "hunter2" });
  const values = [
    "*hunter2",
    "!hunter2",
    "!!hunter2 x",
    "|hunter2",
    `"hunter2`,
    `"a"hunter2`,
    "@hunter2",
    "a: hunter2",
    "[hunter2]",
    "!a!hunter2 b",
  ];
  const texts = [
    ...values.map((value) => `server:\n  metrics_token: ${value}\n`),
    "server: { metrics_token:hunter2 }",
    "server: { port: $CONFIG_SECRET }",
    "storage: { url: 'postgres://u:hunter2/x@db' }",
    "model: { name: a, base_url: 'https://u:hunter2@a.example' }",
  ];
  for (const text of texts) assert.doesNotMatch(getConfigError(text), /hunter2/, text);
});

Deno.test("a BOM, CRLF or CR line ends, anchors and merge keys read like plain YAML", () => {
  const plain = readConfig({ plugins: ["a", "b"].map((name) => ({ use: name, limits: { memory_mb: 99 } })) });
  const saved = readConfig(
    "\ufeffplugins:\r\n- use: a\r\n  limits: &small { memory_mb: 99 }\r\n\r\n- use: b\r\n  limits: { <<: *small }\r\n",
  );
  const listLimits = ({ plugins }) => plugins.map(({ name, limits }) => [name, limits]);
  assert.deepEqual(listLimits(saved), listLimits(plain));
  assert.equal(readConfig("# comment\rserver:\r  port: 1\r").server.port, 1);
});

Deno.test("a form that would be read as something else is refused", () => {
  assert.throws(
    () => readConfig("agents:\n  default:\n    tool_groups:\n    # - files\n"),
    /:3: .*tool_groups is empty/,
  );
  for (const path of ["$HOME/reports", "/srv/*.csv"]) {
    assert.throws(
      () => readConfig(`plugins:\n- use: a\n  permissions:\n    read: [${path}]`),
      /:4: .*must be a plain path/,
    );
  }
});

const formatAliasConfig = (count) =>
  "agents:\n  default: &agent { max_steps: 3 }\n" +
  Array.from({ length: count }, (_, index) => `  agent${index}: *agent\n`).join("");

Deno.test("an anchor may have hundreds of aliases", () => {
  assert.equal(readConfig(formatAliasConfig(200)).agents.agent199.maxSteps, 3);
});

Deno.test("aliases that expand exponentially are refused with the cause", () => {
  const levels = Array.from(
    { length: 20 },
    (_, index) => `a${index + 1}: &a${index + 1} [*a${index}, *a${index}, *a${index}]`,
  );
  assert.match(
    getConfigError(["a0: &a0 x", ...levels].join("\n")),
    /aliases repeat the value of one &anchor 1000 times/,
  );
});
