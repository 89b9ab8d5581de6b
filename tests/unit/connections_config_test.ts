import assert from "node:assert/strict";
import { buildKernelRules } from "../../src/launcher/isolation/kernel/rules.ts";
import { parseTestConfig, planTestDeployment, setEnvironmentVariables } from "../support/planning.ts";
import { createHome } from "../support/server.ts";

const origins = ["https://api.tracker.example"];
const oauth2 = {
  authorization_url: origins[0],
  token_url: origins[0],
  client_id: "id",
  client_secret: "hidden-1",
};
const files = { "sync.ts": "export function install() {}" };
const createEntry = (permissions = {}) => ({
  use: "./sync.ts",
  permissions: { connections: ["tracker"], ...permissions },
});
const parseConfig = (config) => parseTestConfig({ path: "/nonexistent" }, config);

Deno.test("an invalid connection is refused with its line and the remedy, and its value is not quoted", () => {
  const cases = [
    [{}, /origins must list at least one origin/],
    [{ origins: ["http://api.tracker.example"] }, /must use https; http is accepted only for localhost/],
    [{ origins: ["https://api.tracker.example/v1"] }, /must be an exact origin/],
    [{ origins: ["https://*.tracker.example"] }, /must be an exact origin/],
    [{ origins, header: "Host" }, /header must be the name of a header that can hold a credential/],
    [{ origins, header: "X-Key", query: "key" }, /query cannot be combined with header/],
    [{ origins, value: "hidden" }, /add scope: shared/],
    [{ origins, scope: "shared", value: "hidden\nline" }, /has a line break inside it/],
    [{ origins, scope: "shared", value: "hidden", oauth2 }, /value cannot be combined with oauth2/],
    [{ origins, oauth2: { ...oauth2, token_url: "http://tracker.example" } }, /token_url must use https/],
    [{ origins, oauth2: { ...oauth2, token_url: "tracker" } }, /token_url must be an https:\/\/ URL/],
    [{ origin: origins[0] }, /did you mean "origins"/],
  ];
  for (const [tracker, expected] of cases) {
    assert.throws(() => parseConfig({ connections: { tracker } }), ({ message }) => {
      assert.match(message, /config.yaml:\d+: /);
      assert.match(message, expected);
      return !message.includes("hidden");
    });
  }
  assert.throws(() => parseConfig({ connections: { "a/b": { origins } } }), /is not a valid name/);
});

Deno.test("a grant of an unknown connection is refused, for a plugin and for an MCP server", () => {
  const connections = { trackers: { origins } };
  const server = { package: "npm:server@1.0.0", env: { TOKEN: { connection: "tracker" } } };
  for (const entries of [{ plugins: [createEntry()] }, { mcp_servers: { server } }]) {
    assert.throws(
      () => parseConfig({ connections, ...entries }),
      /:\d+: .*"tracker" .*did you mean "trackers"\?/,
    );
  }
});

Deno.test("a per-user connection forces per-user isolation, and a shared one does not", () => {
  for (const scope of ["per_user", "shared"]) {
    const plugins = [{ ...createEntry(), isolation: "shared" }];
    assert.equal(
      parseConfig({ connections: { tracker: { origins, scope } }, plugins }).plugins[0].isolation,
      scope,
    );
  }
});

Deno.test("neither the gateway's deployment nor a sandbox's policy has a connection's secrets", async () => {
  await using home = await createHome({ files });
  const connections = { tracker: { origins, oauth2 }, maps: { origins, scope: "shared", value: "hidden-2" } };
  const plugins = [createEntry({ connections: ["tracker", "maps"] })];
  const { deployment, sandboxes } = await planTestDeployment(home, { connections, plugins });
  assert.deepEqual(deployment.connections.map(({ type }) => type), ["oauth2", "secret"]);
  assert.doesNotMatch(JSON.stringify([deployment, sandboxes]), /hidden-/);
});

Deno.test("a variable that holds a connection's secret cannot be granted", async () => {
  await using home = await createHome({ files });
  using _variables = setEnvironmentVariables({ CONNECTIONS_TEST_VALUE: "hidden-3\n" });
  const connections = { tracker: { origins, scope: "shared", value: "$CONNECTIONS_TEST_VALUE" } };
  await assert.rejects(
    planTestDeployment(home, { connections, plugins: [createEntry({ env: ["CONNECTIONS_TEST_VALUE"] })] }),
    /"CONNECTIONS_TEST_VALUE" holds a secret of a connection/,
  );
});

Deno.test("a sandbox with a connection gets no port and no resolver, whatever its net grants", async () => {
  await using home = await createHome({ files });
  const plugins = [createEntry({ net: ["stats.example"] })];
  const { sandboxes } = await planTestDeployment(home, { connections: { tracker: { origins } }, plugins });
  const rules = buildKernelRules(sandboxes[0].policy, { executables: [], libraryDirectories: [] });
  assert.deepEqual([rules.ports, rules.canBindUdp, rules.read.includes("/etc/resolv.conf")], [
    [],
    false,
    false,
  ]);
});
