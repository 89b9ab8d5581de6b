import assert from "node:assert/strict";
import { join } from "node:path";
import { defineCommand } from "../../src/cli/commands/audit.ts";
import { runCommand } from "../support/in_process_command.ts";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createHome } from "../support/server.ts";

const FILES = {
  package: "npm:@acme/files@1.2.3",
  env: { API_KEY: "literal-key", READ_ONLY: "true" },
  permissions: { write: ["/srv/docs"] },
};
const STATS = { command: "/bin/sh", args: ["literal-argument"], permissions: { execute: ["/opt/stats"] } };
let home, baselinePath;

async function readReport(flag) {
  const { stdout, error } = await runCommand(defineCommand, home, [flag]);
  assert.ifError(error);
  return stdout;
}

Deno.test.beforeAll(async () => {
  home = await createHome({ config: { mcp_servers: { files: FILES, stats: STATS } } });
  baselinePath = join(home.root, "baseline.json");
  await Deno.writeTextFile(baselinePath, await readReport("--json"));
});
Deno.test.afterAll(() => home[Symbol.asyncDispose]());

async function checkServers(mcp_servers) {
  await home.configure({ mcp_servers });
  return await runCommand(defineCommand, home, ["--check", baselinePath]);
}

Deno.test({
  name: "audit shows what each server can touch, and no value of args or env",
  ignore: SKIP_WITHOUT_LANDLOCK,
  async fn() {
    const report = await readReport("--verbose");
    assert.match(
      report,
      /MCP server files \(npm:@acme\/files@1\.2\.3\)\n +reads +\/srv\/docs; its setting API_KEY;.*\n +changes +\/srv\/docs\n +sends to +no host/,
    );
    assert.match(report, /runs +\/opt\/stats\n.*\n +enforced by +kernel, for its child processes too: files/);
    assert.doesNotMatch(report + await Deno.readTextFile(baselinePath), /literal-/);
  },
});

Deno.test("audit --check passes a new version of a package, a rotated secret and a narrower execute grant", async () => {
  const { stdout, error } = await checkServers({
    files: { ...FILES, package: "npm:@acme/files@2.0.0", env: { ...FILES.env, API_KEY: "rotated" } },
    stats: { ...STATS, permissions: { execute: ["/opt/stats/bin"] } },
  });
  assert.equal(error, undefined, stdout);
});

Deno.test("audit --check fails on a remote server's wider OAuth scopes, and another issuer, query or header", async () => {
  const createServer = (mode, issuer, scopes) => ({
    url: `https://mcp.example.com/mcp?mode=${mode}`,
    headers: { "X-Mode": mode },
    oauth2: { issuer, client_id: "id", scopes },
  });
  await home.configure({ mcp_servers: { issues: createServer("read", "https://id.example.com", ["read"]) } });
  const path = join(home.root, "remote.json");
  await Deno.writeTextFile(path, await readReport("--json"));
  const issues = createServer("write", "https://other.example.com", ["read", "write"]);
  await home.configure({ mcp_servers: { issues } });
  const { stdout, error } = await runCommand(defineCommand, home, ["--check", path]);
  assert.match(error?.message, /^Access has grown/);
  assert.match(stdout, /gains oauth_scopes: write\n/);
  assert.match(stdout, /no longer has oauth_issuer: https:\/\/id.example.com\n/);
  assert.match(stdout, /gains url_digest/);
  assert.match(stdout, /gains headers_digest/);
});

Deno.test("audit --check fails on a removed argument and on another value in env", async () => {
  const { stdout, error } = await checkServers({
    files: { ...FILES, env: { ...FILES.env, READ_ONLY: "false" } },
    stats: { ...STATS, args: undefined },
  });
  assert.match(error?.message, /^Access has grown/);
  assert.deepEqual(stdout.match(/\w+ gains \w+/g), ["files gains env_digest", "stats gains args_digest"]);
});

Deno.test("audit --check fails on another package, a new variable and a wider execute grant", async () => {
  const { stdout, error } = await checkServers({
    files: { ...FILES, package: "npm:@other/files@1.2.3", env: { ...FILES.env, TOKEN: "more" } },
    stats: { ...STATS, permissions: { execute: ["/opt"] } },
  });
  assert.match(error?.message, /^Access has grown/);
  for (const change of ["source: npm:@other/files", "server_settings: TOKEN", "execute: /opt"]) {
    assert(stdout.includes(`gains ${change}\n`), stdout);
  }
});
