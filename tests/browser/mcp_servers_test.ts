import { createBrowserSuite } from "../support/browser.ts";
import { SKIP_WITHOUT_LANDLOCK } from "../support/kernel.ts";
import { createCommandEntry } from "../support/mcp_servers.ts";
import { startBulkhead } from "../support/server.ts";
import { assertAccessibleInBothThemes, waitForText } from "../support/workspace.ts";

const PAGE_OPTIONS = { as: "admin", path: "/workspace/capabilities?tab=extensions" };

const test = createBrowserSuite(async (resources) => {
  const mcp_servers = {
    kit: createCommandEntry("kit.js", { permissions: { execute: ["/opt/kit"] } }),
    broken: createCommandEntry("misbehaving/exit_at_start.js"),
  };
  const server = resources.use(await startBulkhead({ config: { mcp_servers } }));
  await server.as("alice").tool("kit__read", { path: server.home.cwd });
  return { server };
}, { ignore: SKIP_WITHOUT_LANDLOCK });

test("an admin sees a server's grants and denials, and why another did not start", async ({ openTab }) => {
  const page = await openTab(PAGE_OPTIONS);
  const card = page.getByRole("article", { name: "kit" });
  await card.getByText("Runs programs in /opt/kit").waitFor();
  await card.getByText(/^permissions: \{ read: \[".*project"\] \}$/).waitFor();
  await page.getByRole("article", { name: "broken" }).getByText(/Set API_URL first/).waitFor();
  await assertAccessibleInBothThemes(page);
});

test("a server's status is shown in Chinese", async ({ openTab }) => {
  const page = await openTab({ ...PAGE_OPTIONS, locale: "zh-CN" });
  for (const text of ["MCP 服务器", "被拒绝的访问"]) await waitForText(page, text);
});

test("the admin's plugins page marks a server, and shows its denials", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: "/workspace/admin/plugins" });
  const card = page.getByRole("article", { name: "kit" });
  await card.getByText(/^MCP server · /).waitFor();
  await card.getByText(/^permissions: /).waitFor();
});
