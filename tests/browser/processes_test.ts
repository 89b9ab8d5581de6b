import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { createFaultsEntry, createProbeEntry, getPluginHealth } from "../support/faults.ts";
import { startBulkhead, waitUntil } from "../support/server.ts";
import { assertAccessibleInBothThemes, waitForText } from "../support/workspace.ts";

const PAGE_OPTIONS = { as: "admin", path: "/workspace/capabilities?tab=extensions" };

const test = createBrowserSuite(async (resources) => {
  const plugins = [
    createFaultsEntry(),
    createProbeEntry({}, { isolation: "per_user", permissions: { shared_store: true } }),
    { use: "idle.ts", isolation: "per_user" },
  ];
  const files = { "idle.ts": "export function install() {}" };
  const server = resources.use(await startBulkhead({ files, config: { plugins } }));
  for (const user of ["alice", "bob"]) await server.as(user).action("probe", "pid");
  await server.as("alice").action("faults", "typed_arrays");
  await waitUntil(async () => {
    const { restarts, state } = await getPluginHealth(server, "faults");
    return restarts > 0 && state === "running";
  });
  return { server };
});

test("an admin sees each process with its user, memory and CPU", async ({ openTab }) => {
  const page = await openTab(PAGE_OPTIONS);
  const row = page.getByRole("group", { name: "Processes of probe" }).getByRole("row", { name: "alice" });
  assert.match(await row.innerText(), /^alice\s+\d+\s+\d+ MB\s+\d+%$/);
  await assertAccessibleInBothThemes(page);
});

test("an admin sees an idle plugin, a memory failure and the kernel's features", async ({ openTab }) => {
  const page = await openTab(PAGE_OPTIONS);
  await page.getByRole("article", { name: "idle" }).getByText("Idle", { exact: true }).waitFor();
  await page.getByText("Ran out of memory", { exact: true }).waitFor();
  await waitForText(page, "Kernel confinement is");
});

test("the same states are shown in Chinese", async ({ openTab }) => {
  const page = await openTab({ ...PAGE_OPTIONS, locale: "zh-CN" });
  for (const text of ["空闲", "内存不足", "内核隔离"]) await waitForText(page, text);
});
