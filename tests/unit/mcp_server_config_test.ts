import assert from "node:assert/strict";
import { listRevokedGrants } from "../../src/gateway/plugins/revocation.ts";
import { parseTestConfig, planTestDeployment, setEnvironmentVariables } from "../support/planning.ts";
import { createHome } from "../support/server.ts";

const PACKAGE = "npm:@acme/files@1.2.3";
const parseServer = (entry, config = {}) =>
  parseTestConfig({ path: "/no-such-home" }, { ...config, mcp_servers: { files: entry } }).plugins.at(-1);

async function planServer(createEntry) {
  await using home = await createHome({});
  const { deployment } = await planTestDeployment(home, { mcp_servers: { files: createEntry(home) } });
  return deployment.plugins[0];
}

Deno.test("a server is per_user by default, and has one process when it is shared", () => {
  assert.equal(parseServer({ package: PACKAGE }).isolation, "per_user");
  assert.equal(parseServer({ package: PACKAGE, isolation: "shared" }).limits.processes, 1);
});

const INVALID_ENTRIES = {
  "no source": [{ args: [] }, /mcp_servers.files needs exactly one of package, command and url/],
  "two sources": [{ package: PACKAGE, command: "/bin/x" }, /needs exactly one of/],
  "a misspelt key": [{ package: PACKAGE, arg: [] }, /did you mean "args"/],
  "a package without npm:": [{ package: "files" }, /package must be npm:NAME@VERSION/],
  "a package with a path": [{ package: "npm:files@1/../../x" }, /package must be npm:NAME@VERSION/],
  "npx": [{ command: "npx", args: ["-y", "files"] }, /write package: npm:NAME@VERSION instead/],
  "args of a remote server": [{ url: "https://mcp.example.com", args: [] }, /args applies only to/],
  "a remote server without TLS": [{ url: "http://mcp.example.com" }, /must be an https: URL/],
  "execute for a package": [
    { package: PACKAGE, permissions: { execute: ["/opt"] } },
    /only to a server with command/,
  ],
  "an agent grant": [{ package: PACKAGE, permissions: { agent: ["middleware"] } }, /does not apply/],
  "a data path that leaves its directory": [
    { package: PACKAGE, args: [{ data: "../x" }] },
    /inside the data directory/,
  ],
  "an invalid variable name": [{ package: PACKAGE, env: { "A=B": "c" } }, /A=B is not a valid name/],
  "an empty allow list": [{ package: PACKAGE, tools: null }, /tools is empty/],
};
for (const [description, [entry, expected]] of Object.entries(INVALID_ENTRIES)) {
  Deno.test(`an entry with ${description} is refused`, () =>
    void assert.throws(() => parseServer(entry), expected));
}

Deno.test("a server cannot have a plugin's name", () => {
  const config = { plugins: [{ use: "a.ts", name: "Files" }] };
  assert.throws(() => parseServer({ package: PACKAGE }, config), /mcp_servers.files has a duplicate name/);
});

Deno.test("a write grant needs shared_store only if the entry asks for per_user itself", async () => {
  const entry = { package: PACKAGE, permissions: { write: ["/srv/docs"] } };
  assert.deepEqual((await planServer(() => entry)).permissions.read, ["/srv/docs"]);
  await assert.rejects(
    planServer(() => ({ ...entry, isolation: "per_user" })),
    /different users exchange data/,
  );
});

Deno.test("an execute grant cannot cover Bulkhead's own files", () =>
  assert.rejects(
    planServer(({ path }) => ({ command: "/bin/true", permissions: { execute: [path] } })),
    /the execute grant .* covers Bulkhead's config/,
  ));

Deno.test("a package's env cannot configure its sandbox", () =>
  assert.rejects(
    planServer(() => ({ package: PACKAGE, env: { HTTPS_PROXY: "http://127.0.0.1:1" } })),
    /"HTTPS_PROXY" in env controls the sandbox itself/,
  ));

Deno.test("a narrower execute grant is a revocation", () => {
  const createEntry = (path) => parseServer({ command: "/bin/true", permissions: { execute: [path] } });
  assert.deepEqual(listRevokedGrants(createEntry("/opt"), createEntry("/opt/stats")), [
    "permissions.execute",
  ]);
  assert.deepEqual(listRevokedGrants(createEntry("/opt/stats"), createEntry("/opt")), []);
});

async function planServerWithSharedSecret(entry) {
  using _variables = setEnvironmentVariables({ SERVER_TEST_TOKEN: "s3cret-value" });
  const connections = {
    api: { scope: "shared", value: "$SERVER_TEST_TOKEN", origins: ["https://api.example.com"] },
  };
  return await planTestDeployment({ path: "/no-such-home" }, { connections, mcp_servers: { files: entry } });
}

Deno.test("a placeholder may have the name of the variable that holds its secret", async () => {
  const plan = await planServerWithSharedSecret({
    package: PACKAGE,
    env: { SERVER_TEST_TOKEN: { connection: "api" } },
  });
  assert.doesNotMatch(JSON.stringify(plan.sandboxes), /s3cret/);
});

Deno.test("a local server cannot be given a connection's secret through a variable", async () => {
  for (
    const entry of [{ package: PACKAGE, env: { A: "$SERVER_TEST_TOKEN" } }, {
      command: "/bin/true",
      args: ["-t=${SERVER_TEST_TOKEN}"],
    }]
  ) {
    await assert.rejects(
      planServerWithSharedSecret(entry),
      /"SERVER_TEST_TOKEN" holds a secret of a connection/,
    );
  }
});
