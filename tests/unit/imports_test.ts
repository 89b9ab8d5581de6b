/** The process boundaries of `src/`, checked on Deno's own module graph. */
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { ROOT } from "../support/server.ts";

const SOURCE_DIRECTORY = join(ROOT, "src");
const PROCESSES = ["launcher", "gateway", "egress", "sandbox", "cli", "web"];
/** What each shared library may import. A process may import all of them. */
const SHARED_LIBRARIES = {
  lib: [],
  sdk: ["lib", "protocol"],
  protocol: ["lib", "sdk"],
  storage: ["lib", "protocol", "sdk"],
};
/** The only imports of another process's code, as `[importer, imported]` path prefixes. */
const EXCEPTIONS = [["cli/", "launcher/"], ["cli/tasks/", "egress/credentials/"], [
  "sdk/testing.ts",
  "sandbox/host/",
]];

/** Maps each source file to its imports of source files. `isRuntime` is false for an import of types only. */
async function readImportGraph() {
  const files = readdirSync(SOURCE_DIRECTORY, { recursive: true }).filter((path) => /\.tsx?$/.test(path));
  const entry = files.map((path) => `import ${JSON.stringify(`file://${SOURCE_DIRECTORY}/${path}`)};`).join(
    "",
  );
  const args = ["info", "--json", `data:text/javascript,${encodeURIComponent(entry)}`];
  const { stdout } = await new Deno.Command(Deno.execPath(), { args, cwd: ROOT }).output();
  const toSourcePath = (url) => relative(SOURCE_DIRECTORY, fileURLToPath(url));
  const isSource = (url) => url?.startsWith("file:") && !toSourcePath(url).startsWith("..");
  const { modules } = JSON.parse(new TextDecoder().decode(stdout));
  const graph = new Map(
    modules.filter(({ specifier }) => isSource(specifier)).map(({ specifier, dependencies = [] }) => [
      toSourcePath(specifier),
      dependencies.filter(({ code, type }) => isSource((code ?? type)?.specifier)).map(({ code, type }) => (
        { path: toSourcePath((code ?? type).specifier), isRuntime: code !== undefined }
      )),
    ]),
  );
  assert.deepEqual(files.filter((path) => !graph.has(path)), []);
  return graph;
}

const graph = await readImportGraph();
const getTopDirectory = (path) => path.split("/")[0];
const hasPrefix = (path, prefixes) => prefixes.some((prefix) => path.startsWith(prefix));
const listFiles = (prefix) => [...graph.keys()].filter((path) => path.startsWith(prefix));

/** Every file that running `entries` can load, through dynamic imports too. */
function listLoadedFiles(...entries) {
  assert.ok(entries.length > 0);
  const loaded = new Set(entries);
  for (const file of loaded) {
    for (const { path, isRuntime } of graph.get(file)) if (isRuntime) loaded.add(path);
  }
  return [...loaded];
}

function isImportAllowed(importer, imported) {
  const [from, to] = [importer, imported].map(getTopDirectory);
  return from === to || (SHARED_LIBRARIES[from] ?? Object.keys(SHARED_LIBRARIES)).includes(to) ||
    EXCEPTIONS.some(([source, target]) => importer.startsWith(source) && imported.startsWith(target));
}

Deno.test("each top-level directory of src is a process or a shared library", () => {
  assert.deepEqual(
    readdirSync(SOURCE_DIRECTORY).sort(),
    [...PROCESSES, ...Object.keys(SHARED_LIBRARIES)].sort(),
  );
});

Deno.test("a process imports only itself and the shared libraries", () => {
  const violations = [...graph].flatMap(([file, imports]) =>
    imports.filter(({ path }) => !isImportAllowed(file, path)).map(({ path }) => `${file} → ${path}`)
  );
  assert.deepEqual(violations, []);
});

Deno.test("serve loads no package installation, authoring, terminal or database code into the launcher", () => {
  const allowedPrefixes = [
    "launcher/",
    "lib/",
    "protocol/",
    "sdk/",
    "storage/database.ts",
    "cli/commands/serve.ts",
    "cli/build/",
    "cli/packages/npm/",
  ];
  const loaded = listLoadedFiles("cli/main.ts", "cli/commands/serve.ts");
  const isCliRootFile = (path) => path === `cli/${basename(path)}`;
  assert.deepEqual(loaded.filter((path) => !hasPrefix(path, allowedPrefixes) && !isCliRootFile(path)), []);
});

Deno.test("no command loads the code of its child processes", () => {
  const loaded = listLoadedFiles(...listFiles("cli/commands/"));
  const childPrefixes = ["cli/tasks/", "cli/terminal/", "storage/sqlite/", "storage/postgres/"];
  assert.deepEqual(loaded.filter((path) => hasPrefix(path, childPrefixes)), []);
});

Deno.test("neither a sandbox nor the browser loads storage code", () => {
  const loaded = listLoadedFiles(...listFiles("sandbox/"), ...listFiles("web/"));
  assert.deepEqual(loaded.filter((path) => path.startsWith("storage/")), []);
});

Deno.test("a plugin's iframe loads none of the page's trusted code", () => {
  const loaded = listLoadedFiles(...listFiles("web/plugin_frame/"));
  assert.deepEqual(loaded.filter((path) => hasPrefix(path, ["web/workspace/", "web/plugin_host/"])), []);
});

Deno.test("runtime imports have no cycle", () => {
  const acyclicFiles = new Set();
  function assertAcyclic(file, importers) {
    assert.ok(!importers.includes(file), [...importers, file].join(" → "));
    if (acyclicFiles.has(file)) return;
    for (const { path, isRuntime } of graph.get(file)) {
      if (isRuntime) assertAcyclic(path, [...importers, file]);
    }
    acyclicFiles.add(file);
  }
  for (const file of graph.keys()) assertAcyclic(file, []);
});
