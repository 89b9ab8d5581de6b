import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createClient, startBulkhead } from "../support/server.ts";

const CODE = "export default { apiVersion: 1, module: 'inline.v1' }; // 书签\n";
const REVISION = "4f530e25fdcf86d2d47c3e002f2a4f15362541e71b6261333acc5f4d5d107de9";
const LARGE = new Uint8Array(4 << 20).map((_, index) => index % 251);
const PLUGIN = `export function install(host) {
  const fields = ["shown", "private"].map((key) => ({ key, title: key, kind: "string", default: key }));
  const add = (namespace, more) => host.plugin({ namespace, title: namespace, fields, ...more });
  const root = (path) => new URL(path, import.meta.url);
  add("inline", { enabled: true, frontend: { module: "inline.v1", code: ${
  JSON.stringify(CODE)
}, publicFields: ["shown"] } });
  add("assets", { frontend: { module: "assets.v1", root: root("./") } });
  add("large", { frontend: { module: "large.v1", root: root("./large/"), manifest: "other.json" } });
  add("plain", { description: "No page.", enabled: true, backend: [{ name: "exit", handler: () => Deno.exit() }, { name: "ok", handler() {} }] });
}`;
let server, alice, listing;

Deno.test.beforeAll(async () => {
  const large = ["a.js", "deep/b.wasm", "c.png", "d.woff2"];
  server = await startBulkhead({
    config: { plugins: [{ use: "./pages" }] },
    files: {
      "pages/mod.ts": PLUGIN,
      "pages/ui_manifest.json":
        '\ufeff{"schema_version": 1,\r\n"entry": "index.mjs", "files": ["index.mjs", "a.css"]}',
      "pages/index.mjs": "export default {};\n",
      "pages/a.css": "p{}\n",
      "pages/large/other.json": JSON.stringify({ schema_version: 1, entry: "a.js", files: large }),
      ...Object.fromEntries(large.map((path) => [`pages/large/${path}`, LARGE])),
    },
  });
  alice = server.as("alice");
  listing = Object.fromEntries((await alice.get("/api/plugins")).body.map((each) => [each.namespace, each]));
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const getHeaders = (headers, ...names) => names.map((name) => headers.get(name));

Deno.test("the list is in load order, and shows only enabled and the public fields", async () => {
  const { user_id } = (await alice.get("/api/auth/me")).body;
  assert.deepEqual(Object.keys(listing), ["inline", "assets", "large", "plain"]);
  assert.partialDeepStrictEqual(listing.plain, {
    title: "plain",
    description: "No page.",
    viewer_id: user_id,
    module: null,
    entry: null,
    transport: null,
    backend_actions: ["exit", "ok"],
  });
  assert.deepEqual([listing.inline.transport, listing.inline.settings], ["inline-v1", {
    enabled: true,
    shown: "shown",
  }]);
  assert.deepEqual([listing.assets.transport, listing.assets.settings], ["assets-v1", { enabled: false }]);
});

Deno.test("an inline module is served under its hash, and never cached", async () => {
  assert.equal(
    listing.inline.entry,
    `/api/plugins/modules/inline.v1/${createHash("sha256").update(CODE).digest("hex")}.mjs`,
  );
  const { body, headers } = await alice.get(listing.inline.entry);
  assert.equal(body, CODE);
  assert.deepEqual(getHeaders(headers, "content-type", "x-content-type-options", "cache-control"), [
    "text/javascript",
    "nosniff",
    "private, no-store",
  ]);
});

Deno.test("assets are served under their revision, even while the plugin is disabled", async () => {
  assert.equal(listing.assets.entry, `/api/plugins/assets/assets/${REVISION}/index.mjs`);
  const { body, headers } = await alice.get(listing.assets.entry.replace("index.mjs", "a.css"));
  assert.equal(body, "p{}\n");
  assert.deepEqual(
    getHeaders(
      headers,
      "content-type",
      "x-content-type-options",
      "content-security-policy",
      "cache-control",
      "vary",
    ),
    ["text/css", "nosniff", "sandbox", "private, max-age=31536000, immutable", "Cookie, Authorization"],
  );
});

Deno.test("a 4 MiB asset is served intact", async () => {
  const response = await alice.fetch(listing.large.entry.replace("a.js", "deep/b.wasm"));
  assert.equal(response.headers.get("content-type"), "application/wasm");
  assert.deepEqual(await response.bytes(), LARGE);
});

Deno.test("an unlisted or stale path is 404", async () => {
  const directory = `/api/plugins/assets/assets/${REVISION}/`;
  for (
    const path of [
      ...["", "mod.ts", "ui_manifest.json", "large/a.js", "%2e%2e%2fconfig.yaml", "constructor"].map((name) =>
        directory + name
      ),
      listing.assets.entry.replace(REVISION, "0".repeat(64)),
      listing.assets.entry.replace("/assets/assets/", "/large/assets/"),
      listing.inline.entry.replace(/\w+\.mjs/, `${"0".repeat(64)}.mjs`),
      listing.inline.entry.replace("inline.v1", "assets.v1"),
    ]
  ) {
    const { status, headers } = await alice.get(path);
    assert.deepEqual([path, status, headers.get("cache-control")], [path, 404, "private, no-store"]);
  }
});

Deno.test("the listing, modules and assets are 401 without a credential", async () => {
  for (const path of ["/api/plugins", listing.inline.entry, listing.assets.entry]) {
    assert.equal((await createClient(server.url).get(path)).status, 401);
  }
});

Deno.test("editing a file changes nothing that is served, even after the plugin has crashed and restarted", async () => {
  await server.home.write("pages/index.mjs", "edited");
  assert.equal((await alice.action("plain", "exit")).status, 502);
  assert.equal((await alice.action("plain", "ok")).status, 200);
  assert.equal((await alice.get("/api/plugins")).body[1].entry, listing.assets.entry);
  assert.equal((await alice.get(listing.assets.entry)).body, "export default {};\n");
});
