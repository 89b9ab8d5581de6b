/** One realistic plugin: a zod union as its input, exceljs from npm, and an approval from the config. */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../support/model.ts";
import { startBulkhead } from "../support/server.ts";
import { answerApproval, createToolCallReply, startRun } from "../support/threads.ts";
import { assertToolFails, assertToolSucceeds, createPreApprovedUser } from "../support/tools.ts";

const PLUGIN_SOURCE = `
  import ExcelJS from "exceljs";
  import { z } from "zod";

  const name = z.string().regex(/^\\w+$/);
  export function install(host) {
    host.registerTool({
      name: "spreadsheet",
      description: "Creates a spreadsheet, or sums its first column.",
      inputSchema: z.discriminatedUnion("op", [
        z.object({ op: z.literal("create"), name, values: z.array(z.coerce.number()) }),
        z.object({ op: z.literal("sum"), name }),
      ]),
      async handler(input) {
        const path = host.dataDir + "/" + input.name + ".xlsx";
        const workbook = new ExcelJS.Workbook();
        if (input.op === "create") {
          workbook.addWorksheet("Sheet").addRows(input.values.map((value) => [value]));
          await workbook.xlsx.writeFile(path);
          return { rowCount: input.values.length };
        }
        await workbook.xlsx.readFile(path);
        return { sum: workbook.worksheets[0].getColumn(1).values.reduce((sum, value) => sum + value) };
      },
    });
  }`;

let server, model, alice, preApproved;
const hasSpreadsheet = (name) => existsSync(join(server.home.path, "plugin-data/sheets", `${name}.xlsx`));

Deno.test.beforeAll(async () => {
  model = startModel();
  server = await startBulkhead({
    files: {
      "sheets/mod.ts": PLUGIN_SOURCE,
      "sheets/package.json": JSON.stringify({ dependencies: { exceljs: "4.4.0", zod: "4.7.3" } }),
    },
    config: {
      model: model.config,
      plugins: [{
        use: "sheets",
        approve: ["spreadsheet"],
        permissions: { data: true },
        limits: { timeout_seconds: 120 },
      }],
    },
  });
  alice = server.as("alice");
  preApproved = await createPreApprovedUser(server);
});

Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

/** Has the model ask for a spreadsheet, answers the approval, and returns the tool's result. */
async function requestSpreadsheet(name, approved) {
  model.script(
    createToolCallReply("spreadsheet", { op: "create", name, values: [3, "4"] }),
    (request) => request.results[0],
  );
  const run = await startRun(alice, "Make a spreadsheet.");
  const { approval } = await run.next("approval");
  assert.equal(hasSpreadsheet(name), false);
  await answerApproval(alice, run.threadId, approval, approved);
  return (await run.finished).answer;
}

Deno.test("an approved call builds the spreadsheet", async () => {
  assert.deepEqual(JSON.parse(await requestSpreadsheet("approved", true)), { rowCount: 2 });
  assert.ok(hasSpreadsheet("approved"));
  assert.deepEqual(
    JSON.parse(await assertToolSucceeds(preApproved, "spreadsheet", { op: "sum", name: "approved" })),
    {
      sum: 7,
    },
  );
});

Deno.test("a denied call builds no spreadsheet", async () => {
  await requestSpreadsheet("denied", false);
  assert.equal(hasSpreadsheet("denied"), false);
});

Deno.test("a call over HTTP without approval builds no spreadsheet", async () => {
  const { body } = await alice.tool("spreadsheet", { op: "create", name: "direct", values: [1] });
  assert.match(JSON.stringify(body), /approval/i);
  assert.equal(hasSpreadsheet("direct"), false);
});

Deno.test("input that fails its branch of the union is refused with the argument's name", async () => {
  assert.match(
    await assertToolFails(preApproved, "spreadsheet", { op: "create", name: "invalid" }),
    /values/,
  );
  assert.equal(hasSpreadsheet("invalid"), false);
});
