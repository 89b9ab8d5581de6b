import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatFilePage } from "../../src/gateway/files/output.ts";
import { replaceText } from "../../src/protocol/virtual_files.ts";
import { assertProperty } from "../support/property.ts";

const arbitraryText = (options = {}) =>
  fc.string({ unit: fc.constantFrom("a", "a", "b", "$&", "\n"), ...options });

Deno.test("replacing all is a literal split and join", () =>
  assertProperty(
    fc.property(
      arbitraryText({ size: "medium" }),
      arbitraryText({ minLength: 1, maxLength: 4 }),
      arbitraryText(),
      (file, from, to) => {
        const parts = file.split(from);
        assert.deepEqual(replaceText(file, from, to, true), {
          edited: parts.join(to),
          count: parts.length - 1,
        });
      },
    ),
  ));

Deno.test("replacing one is refused exactly when old_string occurs more than once", () =>
  assertProperty(fc.property(arbitraryText(), arbitraryText({ minLength: 1, maxLength: 3 }), (file, from) => {
    const replaceOnce = () => replaceText(file, from, "x", false).edited;
    if (file.indexOf(from) === file.lastIndexOf(from)) assert.equal(replaceOnce(), file.replace(from, "x"));
    else assert.throws(replaceOnce, /occurs \d+ times/);
  })));

Deno.test("a long, repetitive old_string terminates, and an oversized result is refused before it is built", () => {
  const file = "a".repeat(4_000_000);
  assert.equal(replaceText(file, `aaab${"a".repeat(200_000)}`, "", false).count, 0);
  assert.throws(() => replaceText(file.slice(-100_000), "a", "b".repeat(200_000), true), /at most 4 MiB/);
});

Deno.test("following read_file's hints gives the whole file, in pages of at most 64 KiB", () => {
  const line = fc.tuple(
    fc.constantFrom("x", "文", "😀"),
    fc.constantFrom(0, 1, 15_360, 30_000, 61_439, 61_440, 70_000),
  )
    .map(([character, count]) => character.repeat(count));
  return assertProperty(
    fc.property(
      fc.array(line, { minLength: 1, maxLength: 3 }),
      fc.integer({ min: 1, max: 3 }),
      (lines, limit) => {
        const file = `${lines.join("\n")}\n`;
        const seen = [];
        for (let hint = ["", 0, 0]; hint;) {
          const page = formatFilePage(file, Number(hint[1]), limit, Number(hint[2] ?? 0));
          assert.ok(new Blob([page]).size <= 64 * 1024 && page.isWellFormed());
          for (const [, number, part] of page.matchAll(/^(\d+)\t(.*)/gm)) {
            seen[number - 1] = (seen[number - 1] ?? "") + part;
          }
          hint = page.match(/offset (\d+)(?: and column (\d+))?/);
        }
        assert.deepEqual(seen, lines);
      },
    ),
  );
});
