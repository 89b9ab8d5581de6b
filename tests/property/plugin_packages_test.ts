import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { parse, stringify } from "yaml";
import { readDeclaredImports } from "../../src/cli/packages/npm/declared_imports.ts";
import { parseJsonObject } from "../../src/launcher/discovery/json_file.ts";
import { readManifest } from "../../src/launcher/discovery/manifest.ts";
import { parseSource } from "../../src/cli/packages/source.ts";
import { removeYamlItem, setYamlValue } from "../../src/cli/packages/yaml_edit.ts";
import { writeFiles } from "../support/packages.ts";
import { assertProperty } from "../support/property.ts";

const arbitraryConcatenation = (...parts) =>
  fc.array(fc.constantFrom(...parts), { maxLength: 5 }).map((all) => all.join(""));

/** Returns `read()`, or `undefined` if it throws a plain `Error`. Any other error type fails the test. */
function catchValidationError(read) {
  try {
    return read();
  } catch (error) {
    assert.equal(error.constructor, Error, error.stack);
  }
}

let directory;
Deno.test.beforeAll(async () => {
  const root = await writeFiles(await Deno.realPath(await Deno.makeTempDir()), { "a.ts": "", "in/a.ts": "" });
  directory = join(root, "in");
  await Deno.symlink("..", join(directory, "up"));
});
Deno.test.afterAll(() => Deno.remove(join(directory, ".."), { recursive: true }));

Deno.test("a package's JSON reads as JSON.parse reads it, and corrupt text parses or throws a plain Error", () =>
  assertProperty(
    fc.property(
      fc.dictionary(fc.string(), fc.jsonValue()),
      fc.nat(),
      fc.string(),
      (value, offset, suffix) => {
        const text = JSON.stringify(value, null, 1);
        assert.equal(JSON.stringify(parseJsonObject(text, "f")), JSON.stringify(JSON.parse(text)));
        catchValidationError(() => parseJsonObject(text.slice(0, offset % text.length) + suffix, "f"));
      },
    ),
  ));

Deno.test("an accepted entry is a file inside the package", () =>
  assertProperty(
    fc.asyncProperty(
      arbitraryConcatenation("./", "../", "up/", "in/", "/", "\\", "a.ts/", "\0"),
      async (middle) => {
        const bulkhead = { entry: `./${middle}a.ts` };
        await writeFiles(directory, { "plugin.json": { name: "a", version: "1", extensions: { bulkhead } } });
        const manifest = catchValidationError(() => readManifest(directory));
        if (manifest) assert.deepEqual(manifest.entries, [join(directory, "a.ts")]);
      },
    ),
  ));

Deno.test("an import map holds only bare names, which lead to npm or into the plugin", () => {
  const word = arbitraryConcatenation(
    "./",
    "../",
    "/",
    "a",
    "@",
    "npm:",
    "node:",
    "file:",
    "%2e%2e/",
    "\\",
    " ",
  );
  return assertProperty(fc.asyncProperty(fc.dictionary(word, word), async (imports) => {
    await writeFiles(directory, { "deno.json": { imports } });
    const { npm, local } = readDeclaredImports(directory);
    for (const name of Object.keys({ ...npm, ...local })) {
      assert.ok(!URL.canParse(name) && !/^[./]/.test(name));
    }
    for (const target of Object.values(npm)) assert.match(target, /^npm:/);
    for (const target of Object.values(local)) {
      assert.ok(new URL(target).pathname.startsWith(`${directory}/`));
    }
  }));
});

Deno.test("a source gives git no option or refspec, and reads the same from its config entry", () => {
  const start = fc.constantFrom("git+https://host/", "git+file:///", "git+", "npm:", "");
  return assertProperty(
    fc.property(
      start,
      arbitraryConcatenation("a", "-", "--upload-pack=x", "#", ":", "@", "+", " ", ".git", "/"),
      (a, b) => {
        const source = catchValidationError(() => parseSource(a + b, directory));
        if (source?.kind === "git") {
          assert.match(`${source.url} ${source.ref}`, /^(https|file):\S+ \w[^\s:*]*$/);
        }
        if (source) assert.deepEqual(parseSource(source.text, "/"), source);
      },
    ),
  );
});

const entry = fc.record({
  use: fc.string({ minLength: 1 }),
  enabled: fc.constantFrom(true, null, "$ON"),
  config: fc.dictionary(fc.constantFrom("a", "b"), fc.constantFrom("$KEY", "two\nlines\n", [], [1], null)),
}, { requiredKeys: ["use"] });
const style = fc.record({
  indent: fc.constantFrom(2, 4),
  indentSeq: fc.boolean(),
  nullStr: fc.constantFrom("", "~"),
  collectionStyle: fc.constantFrom("any", "any", "flow"),
  aliasDuplicateObjects: fc.constant(false),
});

Deno.test("an edit of the config changes what it names, and keeps comments and line endings", () =>
  assertProperty(
    fc.property(
      fc.array(entry, { minLength: 1, maxLength: 3 }),
      entry,
      style,
      fc.boolean(),
      fc.nat(),
      (plugins, added, style, crlf, indexSeed) => {
        const lines = `# head\n${stringify({ plugins, server: { port: 1 } }, style)}# foot\n`;
        const text = crlf ? lines.replaceAll("\n", "\r\n") : lines;
        const index = indexSeed % plugins.length;
        const applyChanges = (changes) => plugins.with(index, { ...plugins[index], ...changes });
        const edits = [
          [setYamlValue(text, ["plugins", plugins.length], JSON.parse(JSON.stringify(added))), [
            ...plugins,
            added,
          ]],
          [setYamlValue(text, ["plugins", index, "enabled"], false), applyChanges({ enabled: false })],
          [setYamlValue(text, ["plugins", index, "use"], added.use), applyChanges({ use: added.use })],
          [
            setYamlValue(text, ["plugins", index, "permissions", "net", 0], "*.a"),
            applyChanges({ permissions: { net: ["*.a"] } }),
          ],
          [removeYamlItem(text, "plugins", index), plugins.toSpliced(index, 1)],
        ];
        for (const [edited, expected] of edits) {
          assert.deepEqual(parse(edited).plugins ?? [], JSON.parse(JSON.stringify(expected)));
          assert.match(edited, /^# head[^]*# foot\r?\n$/);
          assert.doesNotMatch(edited, crlf ? /[^\r]\n/ : /\r/);
        }
      },
    ),
  ));
