import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { testPlugin } from "bulkhead/testing";
import { readSheet } from "read-excel-file/node";
import * as module from "../../plugins/examples/csv-report/mod.ts";

/** Returns the tool's error, or its result with the chart's text and the rows of the data workbook. */
async function runReport(csv, options = {}) {
  await using plugin = await testPlugin(module);
  const alice = plugin.as("alice");
  alice.files.set("/uploads/a.csv", Uint8Array.from(Buffer.from(csv)));
  const input = { path: "/uploads/a.csv", label_column: "city", value_column: "sales", ...options };
  const { content, isError } = await alice.tool("csv_report", input);
  if (isError) return { error: content };
  const report = JSON.parse(content);
  return {
    sums: report.largest_groups.map(({ label, sum }) => [label, sum]),
    chart: new TextDecoder().decode(alice.files.get(report.chart)),
    rows: await readSheet(Buffer.from(alice.files.get(report.workbook)), { trim: false }),
  };
}

const CSV = "City,Sales\nKöln,1200.5\nBern,-0.1\nBern,-0.2\n";
const EQUIVALENT_FILES = {
  "LF": CSV,
  "a BOM and CRLF": `\ufeff${CSV.replaceAll("\n", "\r\n")}`,
  "CR": CSV.replaceAll("\n", "\r"),
  "semicolons and decimal commas": "City;Sales\nKöln;1.200,5\nBern;-0,1\nBern;-0,2",
  "a sep= line": `sep=:\n${CSV.replaceAll(",", ":")}`,
  "UTF-16 and tabs": Buffer.from(`\ufeff${CSV.replaceAll(",", "\t")}`, "utf16le"),
  "big-endian UTF-16": Buffer.from(`\ufeff${CSV}`, "utf16le").swap16(),
  "Windows-1252": Buffer.from(CSV.replace("1200.5", "\x801200.5"), "latin1"),
  "a title and blank rows": `Report,\n\n${CSV.replaceAll("\n", "\n\n,\n")}`,
  "a total row": `${CSV}Total,1200.2`,
  "labels in mixed case": CSV.replace("Bern,-0.2", " BERN,-0.2"),
  "trailing minus signs and a dash for zero": "City,Sales\nKöln,1200.5\nBern,0.3-\nBern, - ",
  "accounting formats": 'City,Sales\nKöln," $1,200.50 "\nBern,($0.10)\nBern,-$0.20',
  "quoted line breaks": 'City,"A\nnote",Sales\nKöln,"a,\r\n""b""",1200.5\nBern,5" disk,-0.1\nBern,,-0.2',
};
for (const [name, csv] of Object.entries(EQUIVALENT_FILES)) {
  Deno.test(`csv-report reads a file with ${name}`, async () => {
    assert.deepEqual((await runReport(csv)).sums, [["Köln", 1200.5], ["Bern", -0.3]]);
  });
}

const REFUSED_FILES = {
  "an ambiguous number": ["City;Sales\na;1.234", /"1.234" in row 2 .* Set decimal_separator/],
  "mixed decimal separators": ["City;Sales\na;1.5\n\nb;1,5", /"1,5" in row 4/],
  "mixed currencies": ["City,Sales\na,$1\nb,€1", /"€1" in row 3/],
  "a value that Excel would round": ["City,Sales\na,1234567890123456789", /row 2 .* up to 15 digits/],
  "an unquoted delimiter": ["City,Sales\na,1,5", /Row 2 has 3 cells/],
  "an unclosed quote": ['City,Sales\na,1\n"b,2\nc,3', /Row 3 is not valid CSV/],
  "a missing column": ["City;Revenue\na;1", /The file has: "City", "Revenue"/],
  "a repeated column": ["City,Sales,Sales\na,1,2", /Several columns are named "Sales"/],
  "only a header": ["City,Sales\n", /no rows/],
  "binary content": ["PK\x03\x04\0\0", /not CSV text/],
};
for (const [name, [csv, expected]] of Object.entries(REFUSED_FILES)) {
  Deno.test(`csv-report refuses a file with ${name}`, async () => {
    assert.match((await runReport(csv)).error, expected);
  });
}

Deno.test("a last row named Total stays if it is not the sum", async () => {
  assert.deepEqual((await runReport("City,Sales\nShell,5\nTotal,3")).sums, [["Shell", 5], ["Total", 3]]);
});

Deno.test("decimal_separator resolves an ambiguous number", async () => {
  assert.deepEqual((await runReport("City;Sales\na;1.234", { decimal_separator: "," })).sums, [["a", 1234]]);
});

Deno.test("formulas, markup and identifiers stay text in the workbook", async () => {
  const texts = ["=1+1", "@A1", "</t><f>1</f>&", "#N/A", " a\nb ", "007", "+4930123", "1234567890123456789"];
  const { rows } = await runReport(
    `City,Sales,${texts.map(() => "=2").join()}\na,1,${texts.map((text) => `"${text}"`).join()}`,
  );
  assert.deepEqual(rows, [["City", "Sales", ...texts.map(() => "=2")], ["a", 1, ...texts]]);
});

Deno.test("markup and control characters in a label stay text in the chart", async () => {
  const { chart } = await runReport("City,Sales\n<b>&\x01</b>,1");
  assert.ok(chart.includes(">&#60;b&#62;&#38; &#60;/b&#62;</text>"));
});
