import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatCsvLine } from "../../src/lib/text/csv.ts";
import { parseEventQuery, parseTimeRange, QueryError } from "../../src/protocol/http/report_queries.ts";
import { assertProperty } from "../support/property.ts";

const cellText = fc.string({ unit: fc.constantFrom(...'=+-@＝,;"\t\r\n a1') });

Deno.test("no CSV cell starts a formula, whichever separator a spreadsheet splits at", async () => {
  await assertProperty(fc.property(fc.array(cellText), (cells) => {
    for (const piece of formatCsvLine(cells).split(/[,;\t\r\n]/)) {
      assert.doesNotMatch(piece, /^[\s"]*[=+\-@＝]/);
    }
  }));
});

Deno.test("a CSV line keeps each cell's text, apart from added apostrophes", async () => {
  await assertProperty(fc.property(fc.array(cellText), (cells) => {
    const parsed = [...formatCsvLine(cells).matchAll(/"((?:[^"]|"")*)"(?:,|\r\n$)/gy)];
    assert.deepEqual(parsed.map(([, text]) => text.replaceAll('""', '"').replaceAll("'", "")), cells);
  }));
});

Deno.test("any parameters give a query of safe integers, or a QueryError", async () => {
  const value = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.stringMatching(/^\d{4}-[01]\d-[0-3]\d(T[0-2]\d:[0-6]\d(Z|\+[0-2]\d:00)?)?$/),
    fc.stringMatching(/^\d{1,7}[mhd]?$/),
  );
  const name = fc.constantFrom("user", "type", "since", "until", "cursor", "limit");
  await assertProperty(fc.property(name, value, (name, value) => {
    let query;
    try {
      query = parseEventQuery({ [name]: value }, 0);
    } catch (error) {
      return assert(error instanceof QueryError && error.message.startsWith(`"${name}" must be`));
    }
    assert([query.since ?? 0, query.until ?? 0, query.limit].every(Number.isSafeInteger));
  }));
});

Deno.test("a time is a UTC date, a time with or without an offset, or a duration", () => {
  const parseSince = (since) => parseTimeRange({ since }, Date.UTC(2026, 1, 7)).since;
  for (const text of ["2026-01-31", "2026-01-31T00:00", "2026-01-31T08:00:00.000 08:00", "7d", "168h"]) {
    assert.equal(parseSince(text), Date.UTC(2026, 0, 31), text);
  }
  for (const text of ["2026-02-31", "yesterday", "7"]) assert.throws(() => parseSince(text), QueryError);
});
