/** The csv-report example in a sandbox with the default limits, through an upload and a run. */
import { join } from "node:path";
import { startModel } from "./model.ts";
import { ROOT, startBulkhead } from "./server.ts";
import { uploadFile } from "./thread_files.ts";
import { createThread, createToolCallReply, runThread } from "./threads.ts";

const HEADER = "Nr;Region;Umsatz;Datum;Kunde;PLZ;Menge;Notiz;Artikel;Rabatt";

export function createCsvRows(rowCount) {
  return Array.from({ length: rowCount }, (_, index) => {
    const [region, revenue] = index % 2 === 0 ? ["Köln", "1.000,10"] : ["東京", "1.000,25"];
    return `${index};${region};${revenue};31.12.2026;Kunde ${index};01067;${index % 9};` +
      `"Zeile ${index}\r\n""zwei""; drei";Artikel ${index % 500};0,5`;
  });
}

/** `resources` is an `AsyncDisposableStack`. */
export async function startCsvReport(resources) {
  const model = resources.use(startModel());
  const config = { model: model.config, plugins: [{ use: join(ROOT, "plugins/examples/csv-report") }] };
  const user = resources.use(await startBulkhead({ config })).as("alice");

  /** Uploads `rows` as a German Excel saves them, and has the model call the tool. */
  async function requestReport(rows, labelColumn) {
    const threadId = await createThread(user);
    const csv = `\ufeffsep=;\r\n${HEADER}\r\n${rows.join("\r\n")}\r\n\r\n`;
    const { body: { path } } = await uploadFile(user, threadId, "Umsätze.csv", new TextEncoder().encode(csv));
    const args = { path, label_column: labelColumn, value_column: "Umsatz" };
    model.script(createToolCallReply("csv_report", args), "Done");
    const run = await runThread(user, { message: "Chart it.", attachments: [path] }, threadId);
    return { threadId, result: run.messages.find(({ type }) => type === "tool") };
  }

  return { user, requestReport };
}
