/** The official conformance suite and Python client, with `server-everything` behind Bulkhead. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import {
  createCommandEntry,
  createPackageLockFiles,
  PYTHON,
  SERVER_PACKAGES,
  shouldSkipPython,
} from "../support/mcp_servers.ts";
import { decideConsent, registerClient } from "../support/oauth_client.ts";
import { findFreePort, getFixturePath, ROOT, startBulkhead } from "../support/server.ts";
import { createToolFixtureEntry } from "../support/tools.ts";
import { createSignedInClient } from "../support/visitor.ts";

const SUITE_ARGS = [
  ..."run --frozen --no-prompt --allow-read --allow-env --allow-sys --allow-net=127.0.0.1".split(" "),
  `--config=${join(ROOT, "deno.json")}`,
  "@modelcontextprotocol/conformance",
];
let server, alice;

const test = (name, fn, ignore = false) => Deno.test({ name, fn, ignore: ignore || SKIP_WITHOUT_LANDLOCK });

Deno.test.beforeAll(async () => {
  if (SKIP_WITHOUT_LANDLOCK) return;
  const config = {
    plugins: [createToolFixtureEntry("conformance")],
    mcp_servers: {
      fixture: createCommandEntry("conformance.js"),
      everything: { package: SERVER_PACKAGES.everything, approve: ["get-sum"] },
    },
  };
  server = await startBulkhead({ config, files: createPackageLockFiles() });
  alice = await createSignedInClient(server.url, "alice");
});

Deno.test.afterAll(() => server?.[Symbol.asyncDispose]());

/** Runs a program that must succeed, and returns its output. `onLine` may resolve to a line for its input. */
async function runProgram(program, args, onLine = () => {}) {
  await using child = new Deno.Command(program, {
    args,
    cwd: server.home.cwd,
    env: { NO_COLOR: "1" },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const [stdin, stderr, lines] = [child.stdin.getWriter(), text(child.stderr), []];
  for await (const line of createInterface({ input: Readable.fromWeb(child.stdout) })) {
    lines.push(line);
    const input = await onLine(line);
    if (input) await stdin.write(new TextEncoder().encode(`${input}\n`));
  }
  await stdin.close().catch(() => {});
  assert.equal((await child.status).code, 0, lines.join("\n") + await stderr);
  return lines.join("\n");
}

/** Resolves to the redirect URL if `line` is an authorization URL, which alice then allows. */
const allowAuthorization = (line) =>
  line.startsWith(`${server.url}/oauth/authorize?`) && decideConsent(alice, new URL(line).search);

/**
 * The suite sends no token, and uses fixed names. This proxy adds a token, and adds and removes the prefix of the
 * server `fixture`. It keeps the Host and Origin that the suite chose.
 */
async function startSuiteProxy() {
  const source = await Deno.readTextFile(getFixturePath("mcp_servers/conformance.js"));
  const names = [...source.matchAll(/^ {2}(\w+_\w+): /gm)].map(([, name]) => name);
  const addPrefix = (value) => value.replace(new RegExp(`\\b(${names.join("|")})\\b`, "g"), "fixture__$1");
  const proxy = createServer(async (incoming, outgoing) => {
    const { "content-length": _, "mcp-name": name, ...headers } = incoming.headers;
    headers.authorization = `Bearer ${server.tokens.alice}`;
    if (name !== undefined) headers["mcp-name"] = addPrefix(name);
    const upstream = request(server.url + incoming.url, { method: incoming.method, headers }, (response) => {
      const { "content-length": _, ...responseHeaders } = response.headers;
      outgoing.writeHead(response.statusCode, responseHeaders);
      response.setEncoding("utf8").on("error", () => outgoing.destroy()).on("end", () => outgoing.end())
        .on("data", (chunk) => outgoing.write(chunk.replaceAll("fixture__", "")));
    });
    outgoing.on("close", () => outgoing.writableEnded || upstream.destroy());
    upstream.on("error", () => outgoing.destroy()).end(addPrefix(await text(incoming)));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
  return { url, [Symbol.dispose]: () => proxy.close().closeAllConnections() };
}

// The suite also fails if a scenario in the baseline passes.
for (
  const [title, flags] of [["in its own revision", []], ["in revision 2026-07-28", [
    "--spec-version",
    "2026-07-28",
  ]]]
) {
  test(`every server scenario ${title} passes, or is in the baseline`, async () => {
    using proxy = await startSuiteProxy();
    const baseline = getFixturePath("mcp_clients/conformance_baseline.yaml");
    const options = ["--url", proxy.url, "--suite", "all", "--expected-failures", baseline, ...flags];
    const report = await runProgram(Deno.execPath(), [...SUITE_ARGS, "server", ...options]);
    assert.match(report, / tools-call-with-progress: [1-9]\d* passed, 0 failed/);
  });
}

test("both authorization server scenarios pass", async () => {
  const port = await findFreePort();
  const { body } = await registerClient(server.url, { redirect_uris: [`http://127.0.0.1:${port}/callback`] });
  const options = ["--url", server.url, "--client-id", body.client_id, "--resource", `${server.url}/mcp`];
  const args = [...SUITE_ARGS, "authorization", ...options, "--port", `${port}`];
  const report = await runProgram(Deno.execPath(), args, async (line) => {
    const redirectUrl = await allowAuthorization(line);
    if (redirectUrl) await (await fetch(redirectUrl)).text();
  });
  for (const name of ["authorization-server-metadata-endpoint", "authorization-code-grant"]) {
    assert.match(report, new RegExp(` ${name}: [1-9]\\d* passed, 0 failed`));
  }
});

test("the Python client signs in, refreshes, approves a call, and uses a server's features", async () => {
  const args = [getFixturePath("mcp_clients/oauth_client.py"), `${server.url}/mcp`];
  const report = JSON.parse((await runProgram(PYTHON, args, allowAuthorization)).split("\n").at(-1));
  assert.partialDeepStrictEqual(report, {
    echo: "Echo: é",
    refreshed: true,
    approved: true,
    prompts: ["everything__simple-prompt"],
    resource_count: 1,
  });
  assert.equal(typeof report.weather.temperature, "number");
}, shouldSkipPython());
