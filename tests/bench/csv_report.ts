/** The csv-report example at its limit of 500,000 cells. It fails if a call exceeds the default timeout or memory. */
import assert from "node:assert/strict";
import { createCsvRows, startCsvReport } from "../support/csv_report.ts";
import { measureMs, measureRounds, printReport } from "./measure.ts";

const ROW_COUNT = 50_000;

export async function benchCsvReport(cleanup) {
  const { requestReport } = await startCsvReport(cleanup);
  const rows = createCsvRows(ROW_COUNT);
  const createTimer = (labelColumn, groupCount) => () =>
    measureMs(async () => {
      const { result } = await requestReport(rows, labelColumn);
      assert.ok(result.content.includes(`"group_count":${groupCount},`), result.content);
    });
  const times = await measureRounds({
    "2 groups": createTimer("Region", 2),
    [`${ROW_COUNT} groups`]: createTimer("Kunde", ROW_COUNT),
  });
  printReport(`Upload and report of ${ROW_COUNT} rows of 10 columns`, "ms", times);
}
