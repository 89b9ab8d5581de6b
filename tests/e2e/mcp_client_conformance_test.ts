/**
 * The official conformance suite, with Bulkhead as the client. The suite starts every scenario's server at once, and
 * its client command only reports each URL here, so that one Bulkhead serves them all.
 */
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { createHome, ROOT, seedUsers, startServer, waitUntil } from "../support/server.ts";

/** The scenarios that fail, by the feature that Bulkhead deliberately lacks. */
const ABSENT_FEATURES = {
  "elicitation by a server": ["elicitation-sep1034-client-defaults", "sep-2322-client-request-state"],
  "grants without a user": [
    "auth/client-credentials-basic",
    "auth/client-credentials-jwt",
    "auth/wif-jwt-bearer",
  ],
  "enterprise-managed authorization": ["auth/enterprise-managed-authorization"],
  "DPoP": ["auth/dpop", "auth/dpop-nonce"],
  "skills from a server": ["no-prefetch", "verify-digest", "verify-size", "verify-frontmatter"].map((name) =>
    `sep-2640-client-${name}`
  ),
};

/** The suite expects this client id metadata document. The host name is never resolved. */
const PUBLIC_URL = "https://conformance-test.local";
const WITHOUT_TOOLS = /^(initialize|request-metadata|sep-2640-.*)$/;
const MAX_AUTHORIZATIONS = 3;
const REPORT_SCRIPT = `
  const { MCP_CONFORMANCE_SCENARIO: name, MCP_CONFORMANCE_CONTEXT: context = "{}" } = Deno.env.toObject();
  await fetch(Deno.args[0], { method: "POST", body: JSON.stringify({ name, url: Deno.args[1], context: JSON.parse(context) }) });`;

const getServerName = ({ name }) => name.replaceAll("/", "_");

function runSuite(args, cwd) {
  const permissions = [
    "--allow-read",
    "--allow-env",
    "--allow-sys",
    "--allow-net",
    "--allow-run",
    `--allow-write=${cwd}`,
  ];
  return new Deno.Command(Deno.execPath(), {
    args: [
      "run",
      "--frozen",
      "--no-prompt",
      ...permissions,
      `--config=${join(ROOT, "deno.json")}`,
      "@modelcontextprotocol/conformance",
      ...args,
    ],
    cwd,
    env: { NO_COLOR: "1" },
    stdout: "piped",
    stderr: "piped",
  }).spawn();
}

function createEntry({ url, context: { issuer, client_id, client_secret } }) {
  return {
    url,
    permissions: { net: ["localhost"] },
    ...issuer && { oauth2: { issuer, client_id, client_secret } },
  };
}

/** Follows the redirects that a browser would, and resolves to whether the user is then connected. */
async function authorizeUser(user, connection) {
  async function getLocation(pendingResponse) {
    const response = await pendingResponse;
    await response.body?.cancel();
    return response.headers.get("location");
  }
  const init = { redirect: "manual" };
  const authorizationUrl = await getLocation(user.fetch(`/api/connections/${connection}/authorize`, init));
  const callbackUrl = authorizationUrl && await getLocation(fetch(authorizationUrl, init));
  return callbackUrl && await getLocation(user.fetch(callbackUrl.replace(PUBLIC_URL, ""), init));
}

/** Calls each tool of the scenario's server, and connects whenever a result asks for it. */
async function runScenario(user, scenario) {
  const name = getServerName(scenario);
  const calledTools = new Set();
  let authorizationCount = 0;
  async function callTool(tool, args) {
    while ((await user.tool(tool, args)).body.connection) {
      if (++authorizationCount > MAX_AUTHORIZATIONS || !await authorizeUser(user, name)) return;
    }
  }
  const listTools = async () => (await user.get("/api/tools")).body.filter(({ plugin }) => plugin === name);
  if (WITHOUT_TOOLS.test(name)) return;
  await waitUntil(async () => (await listTools()).length > 0, `the tools of ${name}`);
  while (true) {
    const tools = await listTools();
    const tool = tools.find((each) => !calledTools.has(each.name));
    if (!tool) return;
    calledTools.add(tool.name);
    const localName = tool.name.slice(`${name}__`.length);
    const defaultArguments = {
      add_numbers: { a: 2, b: 3 },
      json_schema_echo: { schema: tools[0].input_schema },
    };
    const calls = scenario.context.toolCalls?.filter((call) => call.name === localName) ??
      [{ arguments: defaultArguments[localName] }];
    for (const call of calls) await callTool(tool.name, call.arguments);
  }
}

Deno.test("Bulkhead passes every client scenario, except those of absent features", async () => {
  await using home = await createHome();
  const listing = new TextDecoder().decode((await runSuite(["list", "--client"], home.cwd).output()).stdout);
  const names = [...listing.matchAll(/^ {2}- (\S+)/gm)].map(([, name]) => name);
  assert.ok(names.includes("auth/basic-cimd"), listing);
  const scenarios = [];
  const finished = Promise.withResolvers();
  await using coordinator = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    scenarios.push(await request.json());
    await finished.promise;
    return new Response();
  });
  await Deno.writeTextFile(join(home.cwd, "report.js"), REPORT_SCRIPT);
  const command =
    `${Deno.execPath()} run --no-config --allow-env --allow-net=127.0.0.1 report.js http://127.0.0.1:${coordinator.addr.port}`;
  await using suite = runSuite([
    "client",
    "--suite",
    "all",
    "--command",
    command,
    "--timeout",
    "300000",
    "-o",
    "results",
  ], home.cwd);
  const output = suite.output();
  try {
    await waitUntil(() => scenarios.length === names.length, "every scenario to start", 120_000);
    const servers = Object.fromEntries(scenarios.map((each) => [getServerName(each), createEntry(each)]));
    await home.configure({ server: { public_url: PUBLIC_URL }, mcp_servers: servers });
    await using server = await startServer(home, { tokens: await seedUsers(home) });
    const alice = server.as("alice");
    await Promise.all(scenarios.map((scenario) => runScenario(alice, scenario)));
  } finally {
    finished.resolve();
  }
  await output;

  const resultsDirectory = join(home.cwd, "results");
  const checksByScenario = new Map(
    readdirSync(resultsDirectory, { recursive: true }).filter((path) => path.endsWith("checks.json")).map((
      path,
    ) => [
      path.replace(/-\d{4}-\d\d-\d\dT.*/, ""),
      JSON.parse(Deno.readTextFileSync(join(resultsDirectory, path))),
    ]),
  );
  const listProblems = (name) => {
    const checks = checksByScenario.get(name);
    if (!checks.some(({ status }) => status === "SUCCESS")) return ["no check succeeded"];
    return checks.filter(({ status }) => ["FAILURE", "WARNING"].includes(status))
      .map(({ id, errorMessage, description }) => `${id}: ${errorMessage ?? description}`);
  };
  const failures = names.filter((name) => listProblems(name).length > 0);
  assert.deepEqual(
    failures.toSorted(),
    Object.values(ABSENT_FEATURES).flat().toSorted(),
    failures.map((name) => [name, ...new Set(listProblems(name))].join("\n  ")).join("\n"),
  );
});
