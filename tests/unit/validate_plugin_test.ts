/** What `mcp add` and `plugins install` refuse, because the next start would refuse the config. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { writeConnection } from "../../src/cli/packages/requested_connections.ts";
import { validatePluginConfig } from "../../src/cli/packages/validate_plugin.ts";
import { createTestPaths, parseTestConfig, setEnvironmentVariables } from "../support/planning.ts";
import { createHome } from "../support/server.ts";

const PACKAGE = "npm:@acme/files@1.2.3";

/** `createConfigs` gets an existing directory, and returns the current config and the new server's entry. */
async function validateServer(createConfigs) {
  await using home = await createHome();
  const [current, entry] = createConfigs(home.cwd);
  await home.configure(current);
  const [server] = parseTestConfig(home, { mcp_servers: { added: entry } }).plugins;
  await validatePluginConfig(createTestPaths(home), server);
}

const createWriter = (path) => ({ package: PACKAGE, permissions: { write: [path] } });
const createProgram = (path) => ({ command: "/bin/true", permissions: { execute: [path] } });

Deno.test("a write grant over the config's skills is refused", () =>
  assert.rejects(
    validateServer((path) => [{ skills: [path] }, createWriter(path)]),
    /covers the agent's skills/,
  ));

Deno.test("a write grant over another server's program is refused", () =>
  assert.rejects(
    validateServer((
      path,
    ) => [{ mcp_servers: { stats: createProgram(join(path, "stats")) } }, createWriter(path)]),
    /covers plugin code/,
  ));

Deno.test("a program inside another entry's write grant is refused", () =>
  assert.rejects(
    validateServer((
      path,
    ) => [{ mcp_servers: { files: createWriter(path) } }, createProgram(join(path, "stats"))]),
    /overlaps a write grant of "files"/,
  ));

Deno.test("a disabled entry, or one with an unset variable, does not prevent a grant", () =>
  validateServer((path) => [{
    skills: ["${VALIDATE_TEST_UNSET}"],
    mcp_servers: {
      stats: { ...createProgram(path), enabled: false },
      other: { command: "${VALIDATE_TEST_UNSET}" },
    },
  }, createWriter(path)]));

Deno.test("an env grant of a connection's secret is refused before any trial", async () => {
  using _variables = setEnvironmentVariables({ VALIDATE_TEST_TOKEN: "s3cret-value" });
  const connections = {
    api: { scope: "shared", value: "$VALIDATE_TEST_TOKEN", origins: ["https://api.example.com"] },
  };
  await assert.rejects(
    validateServer(
      () => [{ connections }, { package: PACKAGE, permissions: { env: ["VALIDATE_TEST_TOKEN"] } }],
    ),
    /holds a secret of a connection/,
  );
});

Deno.test("a new connection cannot take the name of a remote server", () => {
  const current = { connections: {}, mcpServers: { issues: { url: "https://mcp.example.com/mcp" } } };
  assert.throws(
    () => writeConnection(current, "", "issues", {}),
    /belongs to the remote server mcp_servers.issues/,
  );
});
