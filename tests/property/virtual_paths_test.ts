import assert from "node:assert/strict";
import * as fc from "fast-check";
import { canonicalizeArguments, parseArguments } from "../../src/gateway/files/parameters.ts";
import { isWithinDirectory, parsePath } from "../../src/gateway/files/paths.ts";
import { FILE_TOOL_DEFINITIONS } from "../../src/gateway/files/tool_definitions.ts";
import { PublicError } from "../../src/sdk/errors.ts";
import { listDirectChildren } from "../../src/protocol/virtual_files.ts";
import { assertProperty } from "../support/property.ts";

const piece = fc.constantFrom(
  "/",
  "/",
  "//",
  ".",
  "..",
  "a",
  "ab",
  "é",
  "😀",
  " ",
  "\\",
  "\0",
  "\ud800",
  "%2e",
);
const anyPath = fc.array(piece, { maxLength: 10 }).map((pieces) => pieces.join(""));
const segments = fc.array(fc.constantFrom("a", "ab", "b"), { maxLength: 4 });
const joinPath = (parts) => `/${parts.join("/")}`;

Deno.test("an accepted path is absolute, has no .. segment, and is its own canonical form", () =>
  assertProperty(fc.property(anyPath, (text) => {
    const { path, error } = parsePath(text);
    assert.equal(Boolean(error), /(^|\/)\.\.(\/|$)|[\\\0]/.test(text) || !text.isWellFormed());
    if (error) return;
    assert.match(path, /^\/$|^(\/(?!\.\.?(\/|$))[^/]+)+$/);
    assert.deepEqual(parsePath(path), { path });
  })));

Deno.test("a path is within a directory exactly when the directory's segments are its prefix", () =>
  assertProperty(fc.property(segments, segments, (path, directory) => {
    assert.equal(
      isWithinDirectory(joinPath(path), joinPath(directory)),
      directory.every((part, index) => path[index] === part),
    );
  })));

Deno.test("a listing has each direct child once, and nothing else", () =>
  assertProperty(fc.property(segments, fc.array(segments), (directory, files) => {
    const expected = files
      .filter((file) =>
        file.length > directory.length && directory.every((part, index) => file[index] === part)
      )
      .map((file) =>
        `${joinPath(file.slice(0, directory.length + 1))} ${file.length > directory.length + 1}`
      );
    const children = listDirectChildren(
      joinPath(directory),
      files.map((file) => ({ path: joinPath(file), isDir: false })),
    );
    assert.deepEqual(
      children.map(({ path, isDir }) => `${path} ${isDir}`).sort(),
      [...new Set(expected)].sort(),
    );
  })));

Deno.test("a file tool acts on the same paths that middleware was shown, or refuses with a cause", () => {
  const calls = fc.constantFrom(...FILE_TOOL_DEFINITIONS).chain(({ parameters }) => {
    const value = fc.oneof({ arbitrary: anyPath, weight: 5 }, fc.jsonValue());
    const fields = Object.fromEntries(Object.keys(parameters.shape).map((name) => [name, value]));
    return fc.tuple(fc.constant(parameters), fc.record(fields, { requiredKeys: [] }));
  });
  return assertProperty(fc.property(calls, ([parameters, args]) => {
    const shown = canonicalizeArguments(parameters, args);
    let used;
    try {
      used = parseArguments(parameters, shown);
    } catch (error) {
      return assert.ok(error instanceof PublicError);
    }
    assert.deepEqual([used.path, used.file_path], [shown.path, shown.file_path]);
  }));
});
