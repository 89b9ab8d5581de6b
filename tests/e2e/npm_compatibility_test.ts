/** What published npm packages expect of their environment, checked in real sandboxes. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { startRegistry } from "../support/npm_registry.ts";
import { writeFiles } from "../support/packages.ts";
import { createHome, seedUsers, startServer } from "../support/server.ts";
import { isOpensslMissing, startTlsServer } from "../support/tls_server.ts";

/** Writes a plugin whose action `run` returns `expression`, and returns its config entry. */
async function writePlugin(
  home,
  name,
  { imports = "", expression, dependencies = undefined, permissions = {} },
) {
  const directory = await writeFiles(join(home.root, name), {
    ...dependencies && { "package.json": { dependencies } },
    "mod.ts": `${imports}
      const backend = [{ name: "run", handler: async (payload) => (${expression}) }];
      export const install = (host) => host.plugin({ namespace: "${name}", title: "t", enabled: true, backend });`,
  });
  return { use: directory, name, permissions, limits: { timeout_seconds: 120 } };
}

/** Serves `plugins`, which maps each name to the options of `writePlugin`. */
async function servePlugins(home, plugins) {
  const entries = await Promise.all(
    Object.entries(plugins).map(([name, options]) => writePlugin(home, name, options)),
  );
  await home.configure({ plugins: entries });
  const server = await startServer(home, { tokens: await seedUsers(home) });
  return Object.assign(server, {
    async runAction(name, payload = {}) {
      const { status, body } = await server.as("alice").action(name, "run", payload);
      assert.equal(status, 200, server.stderr.join("\n"));
      return body;
    },
  });
}

/** A home that takes the scope `@acme` from `registry`. */
async function createHomeWithRegistry(registry) {
  const home = await createHome();
  await writeFiles(home.root, { "user/.npmrc": `@acme:registry=${registry.url}\n` });
  const { stdout } = await new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).output();
  const { denoDir } = JSON.parse(new TextDecoder().decode(stdout));
  Object.assign(home.env, { HOME: join(home.root, "user"), DENO_DIR: denoDir });
  return home;
}

/** Publishes a package under a new name, because all test runs share the dependency cache. */
async function publishPackage(registry, files, symlinks = {}) {
  const name = `@acme/${crypto.randomUUID()}`;
  await registry.publish({ "package.json": { name, version: "1.0.0", type: "module" }, ...files }, symlinks);
  return { library: `npm:${name}@1.0.0` };
}

const SYSTEM_QUERIES = `import os, { cpus, homedir, hostname, userInfo } from "node:os";
  import { release } from "os";
  import { getuid } from "node:process";
  export const getSystemInfo = () => ({
    hostnames: [hostname(), os.hostname(), Deno.hostname()],
    userIds: [getuid(), process.geteuid(), userInfo().uid, Deno.uid()],
    directories: [homedir(), os.tmpdir()],
    cpuCount: cpus().length,
    release: release(),
    umask: process.umask(),
    totalMb: os.totalmem() / 2 ** 20,
    interfaces: os.networkInterfaces(),
    hasCwd: process.cwd().startsWith("/"),
  });`;

const DATA_FILES = { "index.js": "export default import.meta.dirname;", "data.txt": "data" };
const FILE_ACCESS = {
  imports: `import directory from "library";
    const operations = {
      locate: () => directory,
      read: (path) => Deno.readTextFile(path).catch((error) => error.name),
      import: (path) => import(path, { with: { type: "text" } }).then(() => "imported", () => "failed"),
      write: (path) => Deno.writeTextFile(path, ""),
      list: (path) => Array.fromAsync(Deno.readDir(path)),
    };`,
  expression: "operations[payload.operation](payload.path)",
};

const resources = new AsyncDisposableStack();
let server, ownDirectory, otherDirectory;
const readFile = (path) => server.runAction("first", { operation: "read", path });

Deno.test.afterAll(() => resources.disposeAsync());
Deno.test.beforeAll(async () => {
  const registry = resources.use(startRegistry());
  const home = resources.use(await createHomeWithRegistry(registry));
  const symlinks = { link: join(home.path, "config.yaml") };
  server = await servePlugins(home, {
    first: { ...FILE_ACCESS, dependencies: await publishPackage(registry, DATA_FILES, symlinks) },
    second: { ...FILE_ACCESS, dependencies: await publishPackage(registry, DATA_FILES) },
    direct: { imports: SYSTEM_QUERIES, expression: "getSystemInfo()" },
    dependent: {
      dependencies: await publishPackage(registry, { "index.js": SYSTEM_QUERIES }),
      imports: `import { getSystemInfo } from "library";`,
      expression: "getSystemInfo()",
    },
    required: {
      imports: `import { createRequire } from "node:module";`,
      expression: `createRequire(import.meta.url)("os").hostname()`,
    },
    dotfile: {
      imports: `import fs from "node:fs"; import os from "node:os";`,
      expression: `fs.promises.readFile(os.homedir() + "/.apprc").catch((error) => error.code)`,
    },
  });
  resources.use(server);
  ownDirectory = await server.runAction("first", { operation: "locate" });
  otherDirectory = await server.runAction("second", { operation: "locate" });
});

const SYSTEM_INFO = {
  hostnames: ["localhost", "localhost", "localhost"],
  userIds: [65534, 65534, 65534, 65534],
  directories: ["/nonexistent", "/tmp"],
  cpuCount: 1,
  release: "0.0.0",
  umask: 0o022,
  totalMb: 256,
  interfaces: {},
  hasCwd: true,
};

Deno.test("system queries in a plugin's own code return fixed values", async () => {
  assert.deepEqual(await server.runAction("direct"), SYSTEM_INFO);
});

Deno.test("system queries in an npm package return fixed values", async () => {
  assert.deepEqual(await server.runAction("dependent"), SYSTEM_INFO);
});

Deno.test("system queries through require return fixed values", async () => {
  assert.equal(await server.runAction("required"), "localhost");
});

Deno.test("a plugin's home directory is empty", async () => {
  assert.equal(await server.runAction("dotfile"), "ENOENT");
});

Deno.test("a plugin reads the files of its own npm packages", async () => {
  assert.equal(await readFile(`${ownDirectory}/data.txt`), "data");
});

Deno.test("a plugin cannot read or import the files of another plugin's npm packages", async () => {
  const path = `${otherDirectory}/data.txt`;
  assert.equal(await readFile(path), "NotCapable");
  assert.equal(await server.runAction("first", { operation: "import", path }), "failed");
});

Deno.test("the read grant covers no ancestor of the npm packages' directory", async () => {
  const packagesDirectory = ownDirectory.slice(0, ownDirectory.lastIndexOf("/npm/") + "/npm".length);
  assert.equal(await readFile(`${packagesDirectory}/missing`), "NotFound");
  assert.equal(await readFile(`${packagesDirectory}/../missing`), "NotCapable");
});

Deno.test("a symbolic link in an npm tarball is not unpacked", async () => {
  assert.equal(await readFile(`${ownDirectory}/link`), "NotFound");
});

Deno.test("a denial inside the npm packages' directory suggests no grant of a shortened path", async () => {
  const requests = [
    [{ operation: "write", path: `${ownDirectory}/data.txt` }, /Requires write.*Write to host.dataDir/],
    [
      { operation: "list", path: ownDirectory.slice(0, ownDirectory.lastIndexOf("/npm/")) },
      /Requires read.*its own packages/,
    ],
  ];
  for (const [payload, pattern] of requests) {
    assert.notEqual((await server.as("alice").action("first", "run", payload)).status, 200);
    assert.doesNotMatch(JSON.stringify(await server.waitForLog(pattern)), /…|____|To grant it/);
  }
});

const HTTPS_CLIENTS = {
  imports: `import https from "node:https";
    import { text } from "node:stream/consumers";
    import axios from "axios";
    const clients = [
      (url) => fetch(url).then((response) => response.text()),
      (url) => new Promise((resolve, reject) => https.get(url, resolve).on("error", reject)).then(text),
      (url) => axios.get(url).then((response) => response.data),
    ];`,
  expression: `Promise.all(clients.map((get) => get(payload.url).catch(() => "rejected")))`,
  dependencies: { axios: "1.23.0" },
  permissions: { net: ["127.0.0.1"] },
};

const PACKAGE_CASES = {
  "exceljs, which calls process.umask(), writes a workbook": {
    dependencies: { exceljs: "4.4.0" },
    imports: `import ExcelJS from "exceljs";
      const workbook = new ExcelJS.Workbook();
      workbook.addWorksheet("Sheet").addRow([7]);`,
    expression: `(await new ExcelJS.Workbook().xlsx.load(await workbook.xlsx.writeBuffer()))
      .worksheets[0].getCell("A1").value`,
    expected: 7,
  },
  "pdfkit, which reads its own data files, writes a PDF": {
    dependencies: { pdfkit: "0.22.0" },
    imports: `import PDFDocument from "pdfkit";
      const document = new PDFDocument({ subset: "PDF/A-1b" });
      document.font("Times-Roman").text("hi").end();`,
    expression: `Buffer.concat(await Array.fromAsync(document)).toString("latin1", 0, 5)`,
    expected: "%PDF-",
  },
  "mammoth, which inherits through __proto__, parses a document": {
    dependencies: { mammoth: "1.13.1" },
    imports: `import mammoth from "mammoth";
      const path = new URL(import.meta.resolve("mammoth/test/test-data/single-paragraph.docx")).pathname;`,
    expression: `(await mammoth.convertToHtml({ path })).value`,
    expected: "<p>Walking on imported air</p>",
  },
  "sanitize-html, which requires an ES module, removes a script": {
    dependencies: { "sanitize-html": "2.19.0" },
    imports: `import sanitizeHtml from "sanitize-html";`,
    expression: `sanitizeHtml("<b>a</b><script>b</script>")`,
    expected: "<b>a</b>",
  },
};

/** Has the machine's own registry settings and CA variables, which downloads may need. It also caches axios. */
let packagesServer;
Deno.test.beforeAll(async () => {
  const home = resources.use(await createHome({ env: { TZ: "Asia/Tokyo" } }));
  packagesServer = await servePlugins(home, {
    ...Object.fromEntries(Object.values(PACKAGE_CASES).map((plugin, index) => [`package${index}`, plugin])),
    prototype: {
      expression: `[Object.assign({}, JSON.parse(payload.json)).isAdmin ?? false, typeof {}.__proto__]`,
    },
    time: { expression: `[new Date(0).getHours(), Intl.DateTimeFormat().resolvedOptions().timeZone]` },
    https: HTTPS_CLIENTS,
  });
  resources.use(packagesServer);
});

for (const [index, [title, { expected }]] of Object.entries(PACKAGE_CASES).entries()) {
  Deno.test(title, async () => assert.equal(await packagesServer.runAction(`package${index}`), expected));
}

Deno.test("a __proto__ key in a caller's JSON changes no prototype", async () => {
  const json = `{ "__proto__": { "isAdmin": true, "constructor": { "prototype": {} } } }`;
  assert.deepEqual(await packagesServer.runAction("prototype", { json }), [false, "undefined"]);
});

Deno.test("a plugin's local time follows TZ", async () => {
  assert.deepEqual(await packagesServer.runAction("time"), [9, "Asia/Tokyo"]);
});

const [ACCEPTED, REJECTED] = ["hi", "rejected"].map((result) => [result, result, result]);
const CA_CASES = [
  ["NODE_EXTRA_CA_CERTS", { NODE_EXTRA_CA_CERTS: "extra.pem" }, [ACCEPTED, REJECTED]],
  ["both CA variables", { NODE_EXTRA_CA_CERTS: "extra.pem", DENO_CERT: "deno.pem" }, [ACCEPTED, ACCEPTED]],
  [
    "DENO_CERT when the other file is missing",
    { NODE_EXTRA_CA_CERTS: "missing.pem", DENO_CERT: "deno.pem" },
    [REJECTED, ACCEPTED],
  ],
];

const requestSite = (target, { addr }) =>
  target.runAction("https", { url: `https://127.0.0.1:${addr.port}/` });

Deno.test(
  "fetch, node:https and axios trust no private CA by default",
  { ignore: isOpensslMissing() },
  async () => {
    await using site = startTlsServer(packagesServer.home.cwd, "extra");
    assert.deepEqual(await requestSite(packagesServer, site), REJECTED);
  },
);

for (const [title, env, expected] of CA_CASES) {
  Deno.test(`fetch, node:https and axios trust ${title}`, { ignore: isOpensslMissing() }, async () => {
    await using home = await createHome();
    await using extraSite = startTlsServer(home.cwd, "extra");
    await using denoSite = startTlsServer(home.cwd, "deno");
    Object.assign(home.env, env);
    await using server = await servePlugins(home, { https: HTTPS_CLIENTS });
    const results = [extraSite, denoSite].map((site) => requestSite(server, site));
    assert.deepEqual(await Promise.all(results), expected);
  });
}
