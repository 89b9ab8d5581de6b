import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { testPlugin } from "bulkhead/testing";
import { getContentType } from "../../src/protocol/registration/asset_manifest.ts";

const MIB = 1 << 20;
const createManifest = (files, overrides = {}) =>
  JSON.stringify({ schema_version: 1, entry: "a.js", files: ["a.js", ...files], ...overrides });

/** Registers a directory with the manifest `text`. Each listed file is empty unless `sizes` or `prepare` says otherwise. */
async function registerAssets(
  text,
  { sizes = {}, files = ["a.js"], prepareRoot = (root) => root } = {},
) {
  const directory = await Deno.makeTempDir({ prefix: "bulkhead test é" });
  const root = join(directory, "root");
  try {
    for (const path of [...files, ...Object.keys(sizes)]) {
      await Deno.mkdir(dirname(join(root, path)), { recursive: true });
      await Deno.writeFile(join(root, path), new Uint8Array(sizes[path] ?? 0));
    }
    await Deno.writeFile(
      join(root, "ui_manifest.json"),
      typeof text === "string" ? new TextEncoder().encode(text) : text,
    );
    const frontend = { module: "a.v1", root: await prepareRoot(root) ?? pathToFileURL(`${root}/`) };
    await testPlugin((host) => host.plugin({ namespace: "a", title: "A", frontend }));
  } finally {
    await Deno.remove(directory, { recursive: true });
  }
}

const registerFiles = (files) => registerAssets(createManifest(files), { files: ["a.js", ...files] });
const assertRejected = (message, promise) => assert.rejects(promise, { message });

Deno.test("a manifest has exactly its three keys, and schema_version is the integer 1", async () => {
  await registerAssets(`\ufeff\r\n${createManifest([])}\r\n\r\n`, { prepareRoot() {} });
  const message = "Unsupported browser asset manifest; expected schema_version 1";
  const changes = [{ schema_version: 2 }, { schema_version: "1" }, { schema_version: true }, { extra: 1 }, {
    entry: undefined,
  }];
  for (
    const text of [
      ...changes.map((change) => createManifest([], change)),
      createManifest([]).replace(":1", ":1.0"),
      "[]",
      "{",
      "",
    ]
  ) {
    await assertRejected(message, registerAssets(text));
  }
  await assert.rejects(registerAssets(Buffer.from(`\ufeff${createManifest([])}`, "utf16le")), {
    message,
    cause: "save it as UTF-8, not UTF-16",
  });
});

Deno.test("a duplicate manifest key is rejected, even when it is escaped", async () => {
  for (const key of ["entry", "\\u0065ntry"]) {
    await assertRejected(
      "Duplicate browser manifest key",
      registerAssets(createManifest([]).replace("{", `{"${key}" : "a.js",`)),
    );
  }
});

Deno.test("a manifest lists 1 to 256 unique, valid paths", async () => {
  const createPaths = (count) => Array.from({ length: count }, (_, index) => `${index}.css`);
  const createLongPath = (length) => `${"d".repeat(200)}/${"d".repeat(200)}/${"f".repeat(length - 406)}.css`;
  await registerFiles(createPaths(255));
  await registerFiles([createLongPath(512), "_a/-b/0.c.css"]);
  const message = "Browser manifest must list unique asset paths";
  await assertRejected(message, registerAssets(createManifest(createPaths(256))));
  await assertRejected(message, registerAssets(createManifest([], { files: [] })));
  for (
    const path of [
      createLongPath(513),
      "a.js",
      ".a.css",
      "./b.css",
      "../b.css",
      "/b.css",
      "a//b.css",
      "a\\b.css",
      "a%20.css",
      "b.css?x",
      "é.css",
      "b.css\n",
      "",
      1,
    ]
  ) {
    await assertRejected(message, registerAssets(createManifest([path])));
  }
});

Deno.test("the entry is a listed JavaScript module", async () => {
  await registerAssets(createManifest(["b.mjs"], { entry: "b.mjs" }), { files: ["a.js", "b.mjs"] });
  for (const entry of ["b.js", "b.css", 1]) {
    await assertRejected(
      "Browser manifest entry must be a listed JavaScript module",
      registerAssets(createManifest(["b.css"], { entry })),
    );
  }
});

Deno.test("every file has a supported type", async () => {
  const types = "js mjs css json map wasm png jpg jpeg gif webp svg ico woff woff2 ttf otf".split(" ");
  await registerFiles(types.map((type) => `b.${type}`));
  for (const path of ["b.html", "b.ts", "css", "b.css/c", "b.constructor"]) {
    await assertRejected("Unsupported browser asset file type", registerFiles([path]));
  }
});

Deno.test("the content type follows the extension", () => {
  assert.deepEqual(["a.map", "a.svg", "a.jpg"].map(getContentType), [
    "application/json",
    "image/svg+xml",
    "image/jpeg",
  ]);
});

Deno.test("neither the root nor any part of a path is a symlink", async () => {
  for (const formatRoot of [(link) => link, (link) => `${link}/`, (link) => pathToFileURL(`${link}/`)]) {
    const prepareRoot = (root) => Deno.symlink(root, `${root}-link`).then(() => formatRoot(`${root}-link`));
    await assertRejected(
      "Browser asset root must not be a symlink",
      registerAssets(createManifest([]), { prepareRoot }),
    );
  }
  for (const [path, link, target] of [["b.js", "b.js", "a.js"], ["here/a.js", "here", "."]]) {
    const prepareRoot = (root) => Deno.symlink(target, join(root, link));
    await assertRejected(
      "Browser assets must not contain symlinks",
      registerAssets(createManifest([path]), { prepareRoot }),
    );
  }
});

Deno.test("every listed file is a regular file that exists", async () => {
  const registration = registerAssets(createManifest(["b.css"]), { files: ["a.js", "b.css/c"] });
  await assertRejected("Browser asset must be a regular file inside its package", registration);
  await assert.rejects(registerAssets(createManifest(["b.css"])), Deno.errors.NotFound);
});

Deno.test("a manifest may have 64 KiB, a file 4 MiB, and all files 16 MiB", async () => {
  const message = "Browser asset size limit exceeded";
  await registerAssets(createManifest([]).padEnd(65536));
  await assertRejected(message, registerAssets(createManifest([]).padEnd(65537)));
  await assertRejected(message, registerAssets(createManifest([]), { sizes: { "a.js": 4 * MIB + 1 } }));
  const sizes = Object.fromEntries(["b.png", "c.png", "d.png", "e.png"].map((path) => [path, 4 * MIB]));
  await registerAssets(createManifest(Object.keys(sizes)), { sizes });
  await assertRejected(
    message,
    registerAssets(createManifest(Object.keys(sizes)), { sizes: { ...sizes, "a.js": 1 } }),
  );
});
