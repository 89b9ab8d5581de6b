/** Servers from npm, unmodified, with the config of docs/guides/mcp-servers.md. Their APIs are one mock on loopback. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { createPackageLockFiles, SERVER_PACKAGES } from "../support/mcp_servers.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { startBulkhead } from "../support/server.ts";
import { assertToolFails, assertToolSucceeds } from "../support/tools.ts";

const API_TOKEN = "mock-api-token-0123456789";
const PROJECT = {
  id: 7,
  name: "Rocket",
  path_with_namespace: "acme/rocket",
  visibility: "private",
  web_url: "https://gitlab.example/acme/rocket",
  description: null,
  ssh_url_to_repo: "git@gitlab.example:acme/rocket.git",
  http_url_to_repo: "https://gitlab.example/acme/rocket.git",
  created_at: "2026-01-01T00:00:00Z",
  last_activity_at: "2026-01-01T00:00:00Z",
  default_branch: "main",
};
/** By path. Each needs `API_TOKEN`. */
const PRIVATE_RESPONSES = {
  "/api/v4/projects": [PROJECT],
  "/v2/scrape": { success: true, data: { markdown: "# Scraped page" } },
  "/api/v2/libs/search": { results: [{ id: "/honojs/hono", title: "Hono", description: "Web framework" }] },
  "/v1/users/me": { object: "user", name: "Notion bot" },
};
const PUBLIC_RESPONSES = {
  "/chart": { success: true, resultObj: "https://charts.example/pie.png" },
  "/search": { results: [{ title: "First hit", url: "https://example.com/", content: "Text", score: 1 }] },
};
const cleanup = new AsyncDisposableStack();
let server, alice, directory, apiUrl;

function handleApiRequest(request) {
  const { pathname } = new URL(request.url);
  const isAuthorized = request.headers.get("authorization") === `Bearer ${API_TOKEN}`;
  const body = PUBLIC_RESPONSES[pathname] ?? (isAuthorized && PRIVATE_RESPONSES[pathname]);
  return body ? Response.json(body, { headers: { "x-total": "1" } }) : new Response(null, { status: 404 });
}

Deno.test.beforeAll(async () => {
  const api = cleanup.use(Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, handleApiRequest));
  const database = !SKIP_WITHOUT_POSTGRES && cleanup.use(await startPostgres());
  directory = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-published-" }));
  cleanup.defer(() => Deno.remove(directory, { recursive: true }));
  const permissions = { net: [`127.0.0.1:${api.addr.port}`] };
  apiUrl = `http://127.0.0.1:${api.addr.port}`;
  const token = { connection: "api" };
  const connections = { api: { origins: [apiUrl], scope: "shared", value: "$API_TOKEN" } };
  const gitlab = { GITLAB_API_URL: `${apiUrl}/api/v4`, GITLAB_PERSONAL_ACCESS_TOKEN: token };
  const entries = {
    everything: {},
    filesystem: { args: [directory], permissions: { write: [directory] } },
    memory: { env: { MEMORY_FILE_PATH: { data: "memory.jsonl" } } },
    thinking: {},
    gitlab: { env: gitlab },
    gitlab_full: { env: { ...gitlab, GITLAB_DISABLE_VERSION_CHECK: true } },
    firecrawl: { env: { FIRECRAWL_API_URL: apiUrl, FIRECRAWL_API_KEY: token } },
    context7: { env: { CONTEXT7_API_URL: `${apiUrl}/api`, CONTEXT7_API_KEY: token } },
    notion: { env: { BASE_URL: apiUrl, NOTION_TOKEN: token } },
    chart: { env: { VIS_REQUEST_SERVER: `${apiUrl}/chart` }, permissions },
    searxng: { env: { SEARXNG_URL: apiUrl }, permissions },
    ...database &&
      { postgres: { args: [database.url], permissions: { net: [`127.0.0.1:${database.port}`] } } },
  };
  const mcp_servers = Object.fromEntries(
    Object.entries(entries).map((
      [name, entry],
    ) => [name, { package: SERVER_PACKAGES[name], required: true, ...entry }]),
  );
  server = cleanup.use(
    await startBulkhead({
      config: { connections, mcp_servers },
      env: { API_TOKEN },
      files: createPackageLockFiles(),
    }),
  );
  alice = server.as("alice");
});
Deno.test.afterAll(() => cleanup.disposeAsync());

async function assertToolReturns(name, args, expected) {
  assert.match(await assertToolSucceeds(alice, name, args), expected);
}

Deno.test("server-everything returns an image part", async () => {
  const { parts } = (await alice.tool("everything__get-tiny-image")).body;
  assert.equal(parts.find(({ type }) => type === "image").mimeType, "image/png");
});

Deno.test("server-filesystem writes, edits and reads in its directory", async () => {
  const path = join(directory, "note.txt");
  await assertToolSucceeds(alice, "filesystem__write_file", { path, content: "draft" });
  await assertToolSucceeds(alice, "filesystem__edit_file", {
    path,
    edits: [{ oldText: "draft", newText: "final" }],
  });
  await assertToolReturns("filesystem__read_text_file", { path }, /^final$/);
  await assertToolFails(alice, "filesystem__read_text_file", { path: join(server.home.path, "config.yaml") });
});

Deno.test("server-memory keeps each user's graph apart", async () => {
  const entities = [{ name: "Ada", entityType: "person", observations: [] }];
  await assertToolSucceeds(alice, "memory__create_entities", { entities });
  await assertToolReturns("memory__read_graph", {}, /Ada/);
  assert.doesNotMatch(await assertToolSucceeds(server.as("bob"), "memory__read_graph"), /Ada/);
});

Deno.test("server-sequential-thinking keeps its history between calls", async () => {
  const args = { thought: "Think", nextThoughtNeeded: true, thoughtNumber: 1, totalThoughts: 2 };
  await assertToolSucceeds(alice, "thinking__sequentialthinking", args);
  await assertToolReturns("thinking__sequentialthinking", args, /"thoughtHistoryLength": 2/);
});

Deno.test("server-gitlab searches projects", () =>
  assertToolReturns("gitlab__search_repositories", { search: "rocket" }, /acme\/rocket/));

Deno.test("mcp-gitlab searches projects", () =>
  assertToolReturns("gitlab_full__search_repositories", { search: "rocket" }, /acme\/rocket/));

Deno.test("firecrawl-mcp scrapes a page", () =>
  assertToolReturns("firecrawl__firecrawl_scrape", { url: `${apiUrl}/page` }, /Scraped page/));

Deno.test("context7-mcp finds a library", () =>
  assertToolReturns(
    "context7__resolve-library-id",
    { libraryName: "hono", query: "routing" },
    /honojs\/hono/,
  ));

Deno.test("notion-mcp-server reads its user", () =>
  assertToolReturns("notion__API-get-self", {}, /Notion bot/));

Deno.test("mcp-server-chart draws a chart", () =>
  assertToolReturns("chart__generate_pie_chart", { data: [{ category: "a", value: 1 }] }, /pie\.png/));

Deno.test("mcp-searxng searches", () =>
  assertToolReturns("searxng__searxng_web_search", { query: "a" }, /First hit/));

Deno.test({
  name: "server-postgres runs a query",
  ignore: SKIP_WITHOUT_POSTGRES,
  fn: () => assertToolReturns("postgres__query", { sql: "SELECT 6 * 7 AS answer" }, /"answer": 42/),
});
