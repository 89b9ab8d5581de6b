import assert from "node:assert/strict";
import { get } from "node:http";
import { gzipSync } from "node:zlib";
import { createClient, startBulkhead } from "../support/server.ts";
import { createDeskEntry, createDeskFiles } from "../support/workspace.ts";

let server, anonymous, page, files, script;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({ users: false, config: { plugins: [] } });
  anonymous = createClient(server.url);
  page = await anonymous.get("/");
  files = [...page.body.matchAll(/(?:href|src)="([^"]+)"/g)].map(([, path]) => path);
  script = files.find((path) => path.endsWith(".js"));
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const getCspRules = async ({ url }) =>
  (await createClient(url).get("/")).headers.get("content-security-policy").split("; ");

Deno.test("the workspace page is served at each of its paths, and at no other", async () => {
  for (const path of ["/setup", "/login", "/workspace", "/workspace/extensions/a.b/c"]) {
    assert.equal((await anonymous.get(path)).body, page.body);
  }
  const unknownPaths = [
    "/other",
    script.replace(/\/\w{16}\//, "/old/"),
    script.replace("main.js", "..%2Fdeno.json"),
  ];
  for (const path of unknownPaths) assert.equal((await anonymous.get(path)).status, 404, path);
});

Deno.test("the web build's metadata is not served", async () => {
  for (const name of ["inputs.txt", "package.json"]) {
    assert.equal((await anonymous.get(script.replace("main.js", name))).status, 404, name);
  }
});

Deno.test("static files have a content type and are immutable", async () => {
  const types = { js: /^text\/javascript/, css: /^text\/css/, svg: /^image\/svg\+xml/ };
  for (const path of files) {
    const { headers } = await anonymous.get(path);
    assert.match(headers.get("content-type"), types[path.split(".").at(-1)]);
    assert.match(headers.get("cache-control"), /immutable/);
  }
});

Deno.test("static files are gzipped only if the client accepts gzip", async () => {
  const getContentEncoding = (accepted) =>
    new Promise((resolve) =>
      get(server.url + script, { headers: { "accept-encoding": accepted } }, (response) => {
        response.resume().on("end", () => resolve(response.headers["content-encoding"]));
      })
    );
  assert.equal(await getContentEncoding("br, gzip"), "gzip");
  assert.equal(await getContentEncoding("gzip;q=0"), undefined);
});

Deno.test("the scripts that the workspace needs to start total less than 100 KB gzipped", async () => {
  const paths = new Set([script]);
  let bytes = 0;
  for (const path of paths) {
    const { status, body } = await anonymous.get(path);
    assert.equal(status, 200);
    bytes += gzipSync(body).length;
    for (const [, name] of body.matchAll(/(?<!import\()"\.\/([\w-]+\.js)"/g)) {
      paths.add(script.replace("main.js", name));
    }
  }
  assert.ok(bytes < 100_000, `${bytes} bytes`);
});

Deno.test("the page's CSP is strict without a trusted module", async () => {
  const strict = await getCspRules(server);
  for (
    const rule of [
      "default-src 'none'",
      "script-src 'self'",
      "style-src 'self'",
      "frame-src 'self'",
      "frame-ancestors 'none'",
    ]
  ) {
    assert.ok(strict.includes(rule), rule);
  }
});

Deno.test("the page's CSP is relaxed when a reload adds a trusted module", async () => {
  await using server = await startBulkhead({
    files: createDeskFiles("desk"),
    users: false,
    config: { plugins: [] },
  });
  await server.home.configure({ plugins: [createDeskEntry("desk", {}, { ui: "trusted" })] });
  await server.home.run(["reload"]);
  assert.ok((await getCspRules(server)).includes("script-src 'self' 'wasm-unsafe-eval' blob:"));
});
