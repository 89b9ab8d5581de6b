/** `deno task bench csv` runs the largest file that the example accepts. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readSheet } from "read-excel-file/node";
import { createCsvRows, startCsvReport } from "../support/csv_report.ts";
import { downloadFile } from "../support/thread_files.ts";

const resources = new AsyncDisposableStack();
let user, requestReport;

Deno.test.beforeAll(async () => ({ user, requestReport } = await startCsvReport(resources)));
Deno.test.afterAll(() => resources.disposeAsync());

Deno.test("an uploaded file becomes a chart and two workbooks", async () => {
  const { threadId, result } = await requestReport(createCsvRows(2000), "Region");
  assert.deepEqual(result.files?.map(({ path }) => path), [
    "/artifacts/Umsätze.svg",
    "/artifacts/Umsätze.xlsx",
    "/artifacts/Umsätze-summary.xlsx",
  ], result.content);
  const report = JSON.parse(result.content);
  assert.equal(report.row_count, 2000);
  assert.match(await (await downloadFile(user, threadId, report.chart)).text(), />東京<.*>1,000,250</s);
  const readRows = async (path) =>
    readSheet(Buffer.from(await (await downloadFile(user, threadId, path)).bytes()));
  assert.deepEqual((await readRows(report.summary)).slice(1), [
    ["東京", 1000, 1_000_250, 1000.25],
    ["Köln", 1000, 1_000_100, 1000.1],
  ]);
  const rows = await readRows(report.workbook);
  assert.equal(rows.length, 2001);
  assert.deepEqual(rows.at(-1).slice(0, 6), [1999, "東京", 1000.25, "31.12.2026", "Kunde 1999", "01067"]);
});

Deno.test("more groups than fit in a result are counted", async () => {
  const { result } = await requestReport(createCsvRows(2000), "Kunde");
  assert.match(result.content, /"group_count":2000/);
});

Deno.test("a file with too many cells is refused, and nothing is saved", async () => {
  const { result } = await requestReport(Array(50_001).fill("1;a;1;;;;;;;"), "Region");
  assert.match(result.content, /more than 500000 cells/);
  assert.equal(result.files, undefined);
});
