import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { createBrowserSuite, openPage } from "../support/browser.ts";
import {
  createModuleCode,
  createModulesEntry,
  getNavigationLink,
  getPagePath,
  getSurface,
  watchConsole,
} from "../support/iframes.ts";
import { startBulkhead } from "../support/server.ts";
import { createThread } from "../support/threads.ts";
import { getButton, getLink, MARKUP } from "../support/workspace.ts";

const CATALOG = "/workspace/capabilities?tab=extensions";
const createGroupCode = (label, action) => ({
  fields: `conversationActions: () => ({ label: "${label}",
    actions: [{ id: "a", label: "${label}", available: () => true, execute() {}, ${action} }] })`,
});

const MALFORMED = {
  syntax: { before: "{" },
  throws: { before: "throw new Error('on purpose');" },
  version: { fields: "apiVersion: 2" },
  label: { surface: "navigation: { label: 'x'.repeat(121) }" },
};

/** These load, and only their actions are left out. */
const INVALID_GROUPS = {
  failing: { fields: "conversationActions() { throw new Error('on purpose'); }" },
  nonboolean: createGroupCode("Bad", "available: () => 1"),
};

const CONDITIONAL = createGroupCode("Conditional", "available: ({ target }) => !target");
const WITH_MARKUP = {
  ...createGroupCode(MARKUP, ""),
  surface: `title: "${MARKUP}", navigation: { label: "${MARKUP}" }`,
};

const createModuleCodes = (parts) =>
  Object.fromEntries(Object.entries(parts).map(([name, each]) => [name, createModuleCode(name, each)]));
const getUnavailableCards = (page) =>
  page.getByRole("article").filter({ hasText: "Page module unavailable" });

const MODES = ["sandboxed", "trusted"];
const VALID = { conditional: CONDITIONAL, markup: WITH_MARKUP };
const ALL_MODULES = { ...MALFORMED, ...INVALID_GROUPS, ...VALID, off: { before: "throw 1;" } };

const createConfig = (ui, modules, target = "") => ({
  plugins: [createModulesEntry({ modules: createModuleCodes(modules), disabled: ["off"], target }, { ui })],
});

const test = createBrowserSuite(async (resources) => {
  let config = createConfig(MODES[0], ALL_MODULES);
  const server = resources.use(await startBulkhead({ config }));
  /** Reloads the server with `createConfig(...configArguments)`, unless it already has that config. */
  async function loadModules(...configArguments) {
    const nextConfig = createConfig(...configArguments);
    if (isDeepStrictEqual(nextConfig, config)) return;
    await server.home.configure(nextConfig);
    await server.home.run(["reload"]);
    config = nextConfig;
  }
  return { server, loadModules, chatPath: `/workspace/chats/${await createThread(server.as("alice"))}` };
});

/** A page that has not loaded the workspace yet. Some modules throw on purpose, so uncaught errors are ignored. */
const EMPTY_PAGE = { as: "alice", path: "/healthz", ignoreErrors: true };

/** Opens the catalog of `ALL_MODULES`, and waits until each module has loaded or failed. */
async function openCatalog({ openTab, server, loadModules }, ui) {
  await loadModules(ui, ALL_MODULES);
  const page = await openTab(EMPTY_PAGE);
  const waitForLog = watchConsole(page);
  await page.goto(server.url + CATALOG);
  await getUnavailableCards(page).nth(Object.keys(MALFORMED).length - 1).waitFor();
  for (const name of [...Object.keys(INVALID_GROUPS), "conditional", MARKUP]) {
    await getNavigationLink(page, name).waitFor();
  }
  await page.waitForFunction(() => !document.querySelector("iframe"));
  return { page, waitForLog };
}

for (const ui of MODES) {
  test(`${ui}: malformed modules, invalid action groups and disabled modules are omitted`, async (fixtures) => {
    const { page, waitForLog } = await openCatalog(fixtures, ui);
    assert.deepEqual(
      await getUnavailableCards(page).getByRole("heading", { level: 2 }).allInnerTexts(),
      Object.keys(MALFORMED),
    );
    assert.equal(await getNavigationLink(page, "off").count(), 0);
    for (const name of Object.keys(INVALID_GROUPS)) {
      await waitForLog(new RegExp(`actions of test.${name} were left out`));
    }
    await page.getByRole("button", { name: /^Actions for/ }).press("Enter");
    await page.getByRole("menuitem", { name: MARKUP }).waitFor();
    assert.equal(await page.getByRole("group", { name: "Bad" }).count(), 0);
  });

  test(`${ui}: markup in a label is rendered as text`, async (fixtures) => {
    const { page } = await openCatalog(fixtures, ui);
    await getNavigationLink(page, MARKUP).click();
    await page.getByRole("heading", { name: MARKUP }).waitFor();
    await getSurface(page, ui).getByText("Page of markup").waitFor();
    await page.getByRole("button", { name: /^Actions for/ }).press("Enter");
    await page.getByRole("menuitem", { name: MARKUP }).waitFor();
    assert.equal(await page.locator("img[src=x]").count(), 0);
  });

  test(`${ui}: a later visit starts iframes only for modules that had errors`, async (fixtures) => {
    const { page } = await openCatalog(fixtures, ui);
    const requestedPlugins = new Set();
    page.on("request", (request) => requestedPlugins.add(request.url().match(/test\.(\w+)\/ticket$/)?.[1]));
    await page.goto(fixtures.server.url + CATALOG);
    for (const name of ["nonboolean", "conditional", MARKUP]) await getNavigationLink(page, name).waitFor();
    assert.equal(requestedPlugins.has("nonboolean"), ui === "sandboxed");
    assert.equal(requestedPlugins.has("markup"), false);
  });

  test(`${ui}: a failure to render one plugin's card or actions leaves the others'`, async (fixtures) => {
    const { page, waitForLog } = await openCatalog(fixtures, ui);
    await page.evaluate((label) => {
      const create = document.createTextNode.bind(document);
      document.createTextNode = (text) => [label, "markup"].includes(text) ? JSON.parse("{") : create(text);
    }, MARKUP);
    await getLink(page, "Tools").click();
    await getLink(page, "Extensions").click();
    await waitForLog(/Could not show the card of test.markup/);
    await page.getByRole("article", { name: "failing" }).waitFor();
    await page.getByRole("button", { name: /^Actions for/ }).press("Enter");
    await waitForLog(/Could not show the actions of test.markup/);
    assert.deepEqual(await page.getByRole("menuitem").allInnerTexts(), [
      "Rename",
      "Delete",
      "Export as Markdown",
      "Export as JSON",
      "Conditional",
    ]);
  });

  test(`${ui}: actions follow a change of settings`, async ({ openTab, loadModules, chatPath }) => {
    await loadModules(ui, VALID);
    const page = await openTab({ as: "alice", path: chatPath });
    await getButton(page, "Conditional").waitFor();
    await loadModules(ui, VALID, "changed");
    await page.reload();
    await getNavigationLink(page, "conditional").waitFor();
    await getButton(page, MARKUP).waitFor();
    assert.equal(await getButton(page, "Conditional").count(), 0);
  });

  test(`${ui}: a fourth action group goes under More actions`, async ({ openTab, loadModules, chatPath }) => {
    const names = ["one", "two", "three", "four"];
    const modules = Object.fromEntries(names.map((name) => [name, createGroupCode(name, "")]));
    await loadModules(ui, modules);
    const page = await openTab({ as: "alice", path: chatPath });
    for (const name of names) await getNavigationLink(page, name).waitFor();
    await getButton(page, "More actions").click();
    await page.getByRole("menuitem").first().waitFor();
    assert.deepEqual(await page.getByRole("menuitem").allInnerTexts(), ["four"]);
  });

  test(`${ui}: a revision that was replaced after it was listed offers a reload`, async ({ openTab, server, loadModules }) => {
    await loadModules(ui, { markup: WITH_MARKUP });
    const page = await openTab(EMPTY_PAGE);
    await page.route("**/api/plugins", async (route) => {
      const response = await route.fetch();
      await loadModules(ui, { markup: {} });
      await route.fulfill({ response });
    }, { times: 1 });
    await page.goto(server.url + getPagePath("markup"));
    await page.getByText("Extension page unavailable").waitFor();
    await page.getByRole("button", { name: "Reload" }).click();
    await getSurface(page, ui).getByText("Page of markup").waitFor();
  });

  test(`${ui}: a module that never finishes loading times out after 30 seconds`, async ({ browser, server, loadModules }) => {
    const modules = { slow: { before: "await new Promise(() => {});" }, markup: {} };
    await loadModules(ui, modules);
    // The fake clock cannot be removed from a context, so this one is not from the pool.
    await using page = await openPage(browser, server, { as: "alice", path: "/healthz" });
    await page.clock.install();
    await page.goto(server.url + CATALOG);
    await getNavigationLink(page, "markup").waitFor();
    await page.clock.fastForward(15_000);
    assert.equal(await getUnavailableCards(page).count(), 0);
    await page.clock.fastForward(15_000);
    await getUnavailableCards(page).getByRole("heading", { name: "slow" }).waitFor({ timeout: 10_000 });
  });
}
