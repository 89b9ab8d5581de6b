/** Files that users upload or install, and the patterns and pointers in them. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { detectMediaType } from "../../src/gateway/files/media_types.ts";
import { parseFrontmatter } from "../../src/launcher/skills/frontmatter.ts";
import { resolveReference } from "../../src/lib/json/schema_references.ts";
import { decodeText } from "../../src/lib/text/decode_text.ts";
import { createNameMatcher } from "../../src/lib/text/name_pattern.ts";
import { IMAGE_MEDIA_TYPES } from "../../src/protocol/thread_files.ts";
import { assertProperty, createStringArbitrary } from "../support/property.ts";

Deno.test("text with a byte order mark decodes to itself, and a prefix of it to a prefix", () => {
  const encodeText = fc.constantFrom(
    (text) => Buffer.from(text),
    (text) => Buffer.from(text, "utf16le"),
    (text) => Buffer.from(text, "utf16le").swap16(),
  );
  return assertProperty(
    fc.property(fc.string({ unit: "binary" }), encodeText, fc.nat(40), (text, encode, length) => {
      const bytes = encode(`\ufeff${text}`);
      assert.equal(decodeText(bytes), text);
      assert.ok(text.startsWith(decodeText(bytes.subarray(0, length + 2), true)));
    }),
  );
});

Deno.test("a file's name never makes it an image, and its media type is a valid header value", () => {
  const name = createStringArbitrary(".png", ".JPG", ".svg", ".constructor", ".__proto__", ".csv", "a", "\n");
  return assertProperty(fc.property(name, fc.uint8Array(), (name, bytes) => {
    const mediaType = detectMediaType(name, Uint8Array.of(0x41, ...bytes));
    assert.match(mediaType, /^[a-z]+\/[\w.+-]+$/);
    assert.ok(!IMAGE_MEDIA_TYPES.includes(mediaType));
  }));
});

Deno.test("a damaged SKILL.md has a one-line name and description, or its error names the file", () => {
  const valid = "---\nname: a-b\ndescription: Does things.\n---\nBody";
  const damage = createStringArbitrary(
    ..."\r\n\t :-#[]{}?|>'\"%\u00a0a",
    "&a ",
    "*a",
    "!!set ",
    "<<: ",
    "---",
  );
  return assertProperty(fc.property(fc.nat(valid.length), fc.nat(15), damage, (index, length, text) => {
    let skill;
    try {
      skill = parseFrontmatter(valid.slice(0, index) + text + valid.slice(index + length));
    } catch (error) {
      return assert.match(error.message, /SKILL\.md/);
    }
    assert.match(skill.name, /^[a-z]+(-[a-z]+)*$/);
    assert.match(skill.description, /^\S(.*\S)?$/);
  }));
});

Deno.test("a reference resolves to the property that it names, and never to an inherited one", () => {
  const key = createStringArbitrary(..."~/01%#é ", "constructor", "__proto__");
  return assertProperty(fc.property(key, (key) => {
    const reference = `#/${encodeURIComponent(key.replaceAll("~", "~0").replaceAll("/", "~1"))}`;
    assert.equal(resolveReference({ [key]: "target" }, reference), "target");
    assert.equal(resolveReference({}, `#/${key}`), undefined);
  }));
});

Deno.test("in a name pattern only * is special", () => {
  const literal = createStringArbitrary(..."a.+?()[]{}^$|\\\n");
  return assertProperty(fc.property(literal, literal, literal, (prefix, suffix, name) => {
    assert.equal(createNameMatcher([prefix])(name), name === prefix);
    const matchesName = createNameMatcher([`${prefix}*${suffix}`]);
    assert.ok(matchesName(prefix + name + suffix));
    assert.equal(matchesName(name), name.startsWith(prefix) && name.slice(prefix.length).endsWith(suffix));
  }));
});
