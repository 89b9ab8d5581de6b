/** What `audit --check` counts as more or less access, and which baselines it accepts. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { defineCommand } from "../../src/cli/commands/audit.ts";
import { runCommand } from "../support/in_process_command.ts";
import { createHome } from "../support/server.ts";

const FILES = { "app.ts": "", "guard.ts": "", "other.ts": "", "extensions/loose.ts": "" };
const APP = {
  use: "app.ts",
  isolation: "per_user",
  approve: ["delete_*"],
  permissions: { net: ["*.example.com:443", "127.0.0.1:9000"], read: ["reports/2026", "/srv/docs"] },
};
const GUARD = { use: "guard.ts", permissions: { agent: ["middleware"] } };
const CONFIG = {
  model: { name: "m", base_url: "https://models.example.com/v1" },
  agents: { default: { tool_groups: ["ext*"] } },
  plugins: [APP, GUARD],
};

const changeApp = (changes) => ({ ...CONFIG, plugins: [{ ...APP, ...changes }, GUARD] });
const changeGrants = (changes) => changeApp({ permissions: { ...APP.permissions, ...changes } });

const runAudit = (home, ...args) => runCommand(defineCommand, home, args);

async function createBaseline(home) {
  const { stdout, error } = await runAudit(home, "--json");
  assert.ifError(error);
  return stdout.trim();
}

let baseline;
Deno.test.beforeAll(async () => {
  await using home = await createHome({ config: CONFIG, files: FILES });
  baseline = await createBaseline(home);
});

/** Checks `config` against a baseline of `CONFIG`, which was made in another home. */
async function checkConfig(config, { files = {}, args = [] } = {}) {
  await using home = await createHome({ config, files: { ...FILES, "baseline.json": baseline, ...files } });
  return await runAudit(home, "--check", join(home.path, "baseline.json"), ...args);
}

const listChanges = (stdout) =>
  stdout.split("\n").filter((line) => line.startsWith("  ")).map((line) => line.trim());

const WIDER_CONFIGS = {
  "a new plugin": [
    { ...CONFIG, plugins: [APP, GUARD, { use: "other.ts" }] },
    ["plugin other is new"],
  ],
  "other code under the same name": [
    changeApp({ name: "app", use: "other.ts" }),
    ["plugin app gains source: <config-directory>/other.ts"],
  ],
  "a new grant of each kind": [
    changeGrants({ write: ["/srv/docs"], env: ["TOKEN"], data: true, shared_store: true, agent: ["routes"] }),
    ["write: /srv/docs", "env: TOKEN", "data: true", "shared_store: true", "agent: routes"]
      .map((grant) => `plugin app gains ${grant}`),
  ],
  "a trigger": [
    changeGrants({ triggers: ["schedules", "webhooks"] }),
    ["plugin app gains triggers: schedules", "plugin app gains triggers: webhooks"],
  ],
  "a wider address": [
    changeGrants({ net: ["a.example.com", "badexample.com:443", "127.0.0.2:9000"] }),
    ["a.example.com", "badexample.com:443", "127.0.0.2:9000"].map((host) => `plugin app gains net: ${host}`),
  ],
  "a parent or sibling directory": [
    changeGrants({ read: ["reports", "/srv/docs2"] }),
    ["plugin app gains read: <config-directory>/reports", "plugin app gains read: /srv/docs2"],
  ],
  "ui: any_browser": [changeApp({ ui: "any_browser" }), ["plugin app gains ui: any_browser"]],
  "ui: trusted": [changeApp({ ui: "trusted" }), ["plugin app gains ui: trusted"]],
  "weaker isolation": [changeApp({ isolation: "shared" }), ["plugin app no longer has isolation: per_user"]],
  "a narrower approve list": [
    changeApp({ approve: ["delete_file"] }),
    ["tool policy no longer has approve: app: delete_*"],
  ],
  "a disabled guard": [
    { ...CONFIG, plugins: [APP, { ...GUARD, enabled: false }] },
    ["tool policy no longer has guard: guard"],
  ],
  "a weaker kernel mode": [{ ...CONFIG, sandbox: { kernel: "off" } }, ["sandbox no longer has kernel: auto"]],
  "a new model host": [
    { ...CONFIG, model: { name: "m", base_url: "https://other.example.com/v1" } },
    ["gateway gains model_hosts: other.example.com:443"],
  ],
  "more tool groups": [{ ...CONFIG, agents: {} }, ["agent default gains tool_groups: *"]],
  "a public listener and trusted projects": [
    { ...CONFIG, server: { host: "0.0.0.0" }, extensions: { trust: "always" } },
    ["gateway gains listen: 0.0.0.0", "extensions gains trust: always"],
  ],
};

for (const [change, [config, expectedLines]] of Object.entries(WIDER_CONFIGS)) {
  Deno.test(`the check fails on ${change}`, async () => {
    const { stdout, error } = await checkConfig(config);
    assert.match(error?.message, /^Access has grown/);
    const lines = listChanges(stdout.split(/^(?:Less access|Changed code):$/m)[0]);
    assert.deepEqual(expectedLines.filter((line) => !lines.includes(line)), [], stdout);
  });
}

Deno.test("the check fails on a removed loose extension, which may have had middleware", async () => {
  await using home = await createHome({ config: CONFIG, files: { ...FILES, "baseline.json": baseline } });
  await Deno.remove(join(home.path, "extensions/loose.ts"));
  const { stdout, error } = await runAudit(home, "--check", join(home.path, "baseline.json"));
  assert.match(stdout, /^More access:\n +tool policy no longer has possible_guard: loose/);
  assert.match(error?.message, /^Access has grown/);
});

Deno.test("narrower grants and stronger restrictions pass", async () => {
  const { stdout, error } = await checkConfig({
    ...changeApp({
      approve: ["DELETE*", "send"],
      permissions: { net: ["api.example.com:443"], read: ["reports/2026/q1"] },
    }),
    model: undefined,
    sandbox: { kernel: "required" },
    agents: { default: { tool_groups: ["extensions"] } },
    extensions: { trust: "never" },
  });
  assert.match(stdout, /^Less access:\n[^]*plugin app no longer has read: \/srv\/docs/);
  assert.ifError(error);
});

Deno.test("a changed digest is reported, and passes", async () => {
  const { stdout, error } = await checkConfig(CONFIG, { files: { "app.ts": "// changed" } });
  assert.match(stdout, /^Changed code:\n.*app had digest: sha256-.*\n.*app now has digest: sha256-/);
  assert.ifError(error);
});

Deno.test("an equal config passes in another home, also with --strict", async () => {
  const { stdout, error } = await checkConfig(CONFIG, { args: ["--strict"] });
  assert.match(stdout, /^No access has grown/);
  assert.ifError(error);
});

Deno.test("a baseline may have a byte order mark and CRLF line endings", async () => {
  const files = { "baseline.json": `\ufeff${baseline.replaceAll("\n", "\r\n")}` };
  assert.ifError((await checkConfig(CONFIG, { files })).error);
});

const INVALID_BASELINES = {
  "is UTF-16": [() => Buffer.from(`\ufeff${baseline}`, "utf16le"), /not UTF-8.*PowerShell writes UTF-16/],
  "is empty": [() => "", /the file is empty/],
  "is truncated": [() => baseline.slice(0, -10), /baseline.json:\d+: not valid JSON/],
  "has no access listing": [() => '{"plugins": []}', /not a baseline \(access: /],
  "has another version": [() => baseline.replace('"version": 1', '"version": 2'), /access.version/],
  "has no subjects": [() => '{"access": {"version": 1, "subjects": {}}}', /not a baseline/],
};

for (const [problem, [createContent, expected]] of Object.entries(INVALID_BASELINES)) {
  Deno.test(`the check fails if the baseline ${problem}`, async () => {
    const { error } = await checkConfig(CONFIG, { files: { "baseline.json": createContent() } });
    assert.match(error?.message, expected);
  });
}

Deno.test("the check fails if the baseline is missing", async () => {
  const { error } = await checkConfig(CONFIG, { args: ["--check", "absent.json"] });
  assert.match(error?.message, /Cannot read the baseline absent.json/);
});

Deno.test("a wider access or tools list fails, and a narrower one passes", async () => {
  const createConfig = ({ roles, tools, toolRoles, days }) => ({
    auth: { tokens: { max_days: days } },
    model: { ...CONFIG.model, access: { roles } },
    agents: { default: { access: { roles } } },
    plugins: [{ use: "app.ts", tools, access: { roles, tools: { pay: toolRoles } } }],
  });
  const restricted = { roles: ["a", "b"], tools: ["pay", "find_*"], toolRoles: ["a", "b"], days: 30 };
  await using home = await createHome({ config: createConfig(restricted), files: FILES });
  const files = { "baseline.json": await createBaseline(home) };
  const narrower = createConfig({ roles: ["b"], tools: ["find_one"], toolRoles: [], days: 7 });
  assert.ifError((await checkConfig(narrower, { files })).error);
  const { stdout, error } = await checkConfig(createConfig({ tools: ["*"], toolRoles: ["c"], days: 31 }), {
    files,
  });
  assert.match(error?.message, /^Access has grown/);
  assert.deepEqual(listChanges(stdout.split("Less access")[0]), [
    'gateway no longer has model_roles: default: ["a","b"]',
    "gateway no longer has token_max_days: 30",
    'agent default no longer has roles: ["a","b"]',
    'plugin app no longer has roles: ["a","b"]',
    'plugin app no longer has tools: ["find_*","pay"]',
    'plugin app no longer has tool_roles: pay: ["a","b"]',
  ]);
});
