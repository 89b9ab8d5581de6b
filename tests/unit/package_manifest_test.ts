import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { readDeclaredImports } from "../../src/cli/packages/npm/declared_imports.ts";
import { computeIntegrityDigest } from "../../src/launcher/discovery/integrity.ts";
import { readManifest } from "../../src/launcher/discovery/manifest.ts";
import { getRequestedPermissions } from "../../src/cli/packages/requested_permissions.ts";
import { writeFiles } from "../support/packages.ts";

let root;
Deno.test.beforeAll(async () => root = await Deno.realPath(await Deno.makeTempDir()));
Deno.test.afterAll(() => Deno.remove(root, { recursive: true }));

const createPackage = (files) => writeFiles(join(root, crypto.randomUUID()), { "mod.ts": "", ...files });
const createManifest = (bulkhead, top = {}) => ({
  name: "café",
  version: "1.0.0",
  extensions: { bulkhead },
  ...top,
});
const PLAIN = createManifest({ entry: "./mod.ts" });

Deno.test("a manifest names one entry or a list, at either path", async () => {
  const one = await createPackage({ "plugin.json": PLAIN });
  assert.deepEqual(readManifest(one).entries, [join(one, "mod.ts")]);
  const two = await createPackage({
    "plugin.json": { name: "for another host" },
    ".claude-plugin/plugin.json": createManifest({ entry: ["./lib/b.mjs", "./mod.ts"] }),
    "lib/b.mjs": "",
  });
  assert.deepEqual(readManifest(two).entries, [join(two, "lib/b.mjs"), join(two, "mod.ts")]);
});

Deno.test("a directory with no manifest, or one for another host, is no package", async () => {
  assert.equal(readManifest(await createPackage({})), undefined);
  assert.equal(
    readManifest(await createPackage({ "plugin.json": { extensions: { other: {} } } })),
    undefined,
  );
});

Deno.test("a manifest with a byte order mark, CRLF and comments reads like a clean one", async () => {
  const text = `\ufeff// mine\r\n\r\n${JSON.stringify(PLAIN, null, "\t").replaceAll("\n", "\r\n")}\r\n`;
  assert.equal(readManifest(await createPackage({ "plugin.json": text })).name, "café");
});

Deno.test("each bad entry is refused with its cause", async () => {
  const dir = await createPackage({ "extension.py": "", "dir.ts/a.ts": "" });
  await writeFiles(root, { "outside.ts": "" });
  await Deno.symlink("../outside.ts", join(dir, "link.ts"));
  await Deno.symlink("..", join(dir, "up"));
  const cases = [
    ["mod.ts", /starts with "\.\/"/],
    [join(dir, "mod.ts"), /starts with "\.\/"/],
    ["../outside.ts", /starts with "\.\/"/],
    [7, /starts with "\.\/"/],
    [["./mod.ts", null], /the entry null/],
    ["./../outside.ts", /must not contain "\.\."/],
    ["./dir.ts/../mod.ts", /must not contain "\.\."/],
    ["./dir.ts\\a.ts", /backslash/],
    ["./link.ts", /leaves the package through a symbolic link/],
    ["./up/outside.ts", /leaves the package through a symbolic link/],
    ["./missing.ts", /does not exist/],
    ["./extension.py", /must be a \.ts, \.js or \.mjs file/],
    ["./dir.ts", /is not a file/],
    [["./mod.ts", "././mod.ts"], /names a file twice/],
    [[], /must name a file, such as "\.\/mod\.ts"$/],
    [undefined, /must name a file/],
  ];
  for (const [entry, message] of cases) {
    await writeFiles(dir, { "plugin.json": createManifest({ entry }) });
    assert.throws(() => readManifest(dir), message);
  }
});

Deno.test("a manifest of the wrong shape is refused with its cause", async () => {
  const cases = [
    [{ ...PLAIN, version: undefined }, /version must be a non-empty string/],
    [{ ...PLAIN, version: " " }, /version must be a non-empty string/],
    [{ ...PLAIN, version: 1 }, /version must be a non-empty string/],
    [{ ...PLAIN, name: "" }, /name must be a non-empty string/],
    [{ ...PLAIN, extensions: [] }, /extensions must be an object/],
    [createManifest("./mod.ts"), /extensions.bulkhead must be an object/],
    [
      createManifest({ entry: "./mod.ts", permisions: {} }),
      /unknown key "permisions"; did you mean "permissions"/,
    ],
    [createManifest({ entry: "./mod.ts", permissions: [] }), /permissions must be an object/],
    ['{"name": "a",\n"n\\u0061me": "b"}', /plugin.json:2: the key "name" appears twice/],
    ['{"name": "a"\n"version": "1"}', /plugin.json:2: not valid JSON: comma expected/],
    ["", /not valid JSON/],
    ["[]", /must hold a JSON object/],
    ["[".repeat(100_000), /nested more than 256 levels/],
    [" ".repeat(4 * 2 ** 20 + 1), /at most 4 MiB/],
  ];
  for (const [content, message] of cases) {
    const dir = await createPackage({ "plugin.json": content });
    assert.throws(() => readManifest(dir), message);
  }
  const dir = await createPackage({});
  await Deno.writeFile(join(dir, "plugin.json"), Buffer.from(`\ufeff${JSON.stringify(PLAIN)}`, "utf16le"));
  assert.throws(() => readManifest(dir), /save it as UTF-8/);
});

Deno.test("a request cannot name a variable's value, a relative path or an unknown permission", () => {
  const cases = [
    [{ net: ["$HOME"] }, /cannot start with "\$"/],
    [{ net: ["a.${HOME}.example"] }, /or contain "\$\{"/],
    [{ read: ["notes"] }, /must start with "\/" or "~\/"/],
    [{ run: ["sh"] }, /unknown key "run"/],
    [{ net: "example.com" }, /permissions.net must be a list/],
  ];
  for (const [permissions, message] of cases) {
    assert.throws(() => getRequestedPermissions({ permissions }), message);
  }
});

Deno.test("only bare names are taken from a plugin's configs, and never the SDK or dev dependencies", async () => {
  const dir = await createPackage({
    "package.json": {
      dependencies: { ms: "^2", old: "npm:ms@1", bulkhead: "*", forked: "github:a/b", beside: "file:../x" },
      devDependencies: { typescript: "5" },
    },
    "deno.jsonc": `{ "imports": { // a comment
      "zod": "npm:zod@4", "@/": "./src/", "bulkhead/testing": "./sdk.ts", "stranger": "npm:bulkhead@1",
      "node:fs": "./fs.ts", "./worker.js": "./fs.ts", "/": "./", "file:///": "./", "up": "./../x.ts",
      "@std/assert": "jsr:@std/assert", "remote": "https://example.com/x.ts",
    }, "scopes": { "./sdk/": { "ajv": "npm:ajv@8" } } }`,
  });
  assert.deepEqual(readDeclaredImports(dir), {
    npm: { ms: "npm:ms@^2", old: "npm:ms@1", zod: "npm:zod@4" },
    local: { "@/": `file://${dir}/src/` },
    unavailable: "forked beside stranger node:fs ./worker.js / file:/// up @std/assert remote".split(" "),
  });
});

Deno.test("a digest changes with any file's content, name or kind, and not with the directory's path", async () => {
  const files = { "a.ts": "1", "deno.lock": "2" };
  assert.equal(
    await computeIntegrityDigest(await createPackage(files)),
    await computeIntegrityDigest(await createPackage(files)),
  );
  const others = [files, { ...files, "deno.lock": "3" }, { "b.ts": "1", "deno.lock": "2" }, {
    ...files,
    ".git/x": "",
  }];
  const dirs = await Promise.all([...others, files, files].map(createPackage));
  await Deno.symlink("a.ts", join(dirs.at(-1), "link"));
  await Deno.symlink("mod.ts", join(dirs.at(-2), "link"));
  assert.equal(new Set(await Promise.all(dirs.map(computeIntegrityDigest))).size, dirs.length);
});
