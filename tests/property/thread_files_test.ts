import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parsePath } from "../../src/gateway/files/paths.ts";
import { createDownloadResponse } from "../../src/gateway/http/downloads.ts";
import { createSnippet, foldForSearch, parseSearchTerms } from "../../src/lib/text/search_folding.ts";
import { createFilePath } from "../../src/protocol/thread_files.ts";
import { assertProperty } from "../support/property.ts";

const anyText = fc.string({
  unit: fc.oneof(
    fc.constantFrom(...'./\\ \0\r\n"\u202e', "\ud800", ".txt"),
    fc.string({ unit: "binary", maxLength: 40 }),
  ),
});

Deno.test("any file name gives a canonical path directly in its directory, and a valid header", () =>
  assertProperty(fc.property(anyText, (name) => {
    const path = createFilePath("/uploads/", name, () => false);
    assert.deepEqual(parsePath(path), { path });
    assert.match(path, /^\/uploads\/[^/]+$/);
    const { headers } = createDownloadResponse({ name, mediaType: "image/png" }, []);
    assert.match(
      headers.get("content-disposition"),
      /^attachment; filename="[\w .-]*"; filename\*=UTF-8''[\w.!~%-]*$/,
    );
  })));

Deno.test("folded text can be stored in either database", () =>
  assertProperty(fc.property(anyText, (text) => {
    const folded = foldForSearch(text);
    assert(folded.isWellFormed() && !folded.includes("\0"));
  })));

Deno.test("a snippet contains the match, however folding changes the length of the text before it", () =>
  assertProperty(
    fc.property(
      fc.string({ unit: fc.constantFrom(..."ßﷺ\u0301😀a "), maxLength: 400, size: "max" }),
      (prefix) => {
        assert.match(createSnippet(`${prefix} Ｃafé!`, parseSearchTerms("CAFE")[0]), /Ｃafé!/);
      },
    ),
  ));
