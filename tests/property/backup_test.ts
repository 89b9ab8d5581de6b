import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { gunzipSync, gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { decodeBackup, encodeBackup } from "../../src/storage/backup/format.ts";
import { assertProperty } from "../support/property.ts";

const CORRUPTION_ERROR = /^Error: The file is damaged, or is not a Bulkhead backup \(.+\)\.$/;

const text = fc.string({ unit: "binary" }).map((text) => text.replaceAll("\0", "\n\u2028"));
const value = fc.oneof(text, fc.maxSafeInteger(), fc.constant(null));
const table = fc.integer({ min: 1, max: 4 }).chain((width) => {
  const arbitraryRow = (cell) => fc.array(cell, { minLength: width, maxLength: width });
  return fc.tuple(text, arbitraryRow(text), fc.array(arbitraryRow(value))).map((
    [table, columns, rows],
  ) => [{ table, columns }, ...rows]);
});
const backups = fc.tuple(fc.integer({ min: 1 }), fc.array(table, { maxLength: 3 }))
  .map(([schema, tables]) => [{ schema }, ...tables.flat()]);

const encodeToBuffer = async (entries) => Buffer.concat(await Array.fromAsync(encodeBackup(entries)));
const decodeChunks = (...chunks) => Array.fromAsync(decodeBackup(chunks));

Deno.test("a backup decodes to what was encoded, however its bytes arrive", async () => {
  await assertProperty(fc.asyncProperty(backups, fc.nat(), async (entries, offset) => {
    const bytes = await encodeToBuffer(entries);
    const splitIndex = offset % bytes.length;
    assert.deepEqual(await decodeChunks(bytes.subarray(0, splitIndex), bytes.subarray(splitIndex)), entries);
  }));
});

Deno.test("a backup truncated at any offset is rejected", async () => {
  await assertProperty(fc.asyncProperty(backups, fc.nat(), async (entries, offset) => {
    const bytes = await encodeToBuffer(entries);
    const lines = gunzipSync(bytes);
    await assert.rejects(decodeChunks(bytes.subarray(0, offset % bytes.length)), CORRUPTION_ERROR);
    await assert.rejects(decodeChunks(bytes.subarray(0, -1 - offset % 9)), CORRUPTION_ERROR);
    await assert.rejects(decodeChunks(gzipSync(lines.subarray(0, offset % lines.length))), CORRUPTION_ERROR);
  }));
});

Deno.test("a changed byte never changes the data unnoticed", async () => {
  await assertProperty(
    fc.asyncProperty(backups, fc.nat(), fc.integer({ min: 1, max: 255 }), async (entries, offset, bits) => {
      const bytes = await encodeToBuffer(entries);
      bytes[offset % bytes.length] ^= bits;
      await decodeChunks(bytes).then(
        (decoded) => assert.deepEqual(decoded, entries),
        (error) => assert.match(`${error}`, CORRUPTION_ERROR),
      );
    }),
  );
});

Deno.test("arbitrary bytes, and arbitrary lines inside a backup, are refused", async () => {
  const header = '{"format":"bulkhead-backup","schema":1}\n{"table":"t","columns":["a"]}\n';
  const notRow = fc.oneof(
    fc.json().filter((json) => !json.startsWith("[")),
    fc.constantFrom(
      "[]",
      "[1,2]",
      "[1.5]",
      "[true]",
      "[{}]",
      "[1e99]",
      '["\\u0000"]',
      '["\\ud800"]',
      "",
      '{"end":true}',
    ),
  );
  await assertProperty(fc.asyncProperty(fc.uint8Array(), notRow, async (bytes, line) => {
    await assert.rejects(decodeChunks(bytes), CORRUPTION_ERROR);
    await assert.rejects(decodeChunks(gzipSync(bytes)), CORRUPTION_ERROR);
    await assert.rejects(decodeChunks(gzipSync(`${header}${line}\n{"end":true}\n`)), CORRUPTION_ERROR);
  }));
});

Deno.test("an unterminated line is rejected at the length limit", async () => {
  const member = gzipSync(Buffer.alloc(2 ** 20, "x"));
  function* repeatMember() {
    while (true) yield member;
  }
  await assert.rejects(Array.fromAsync(decodeBackup(repeatMember())), /a line is too long/);
});
