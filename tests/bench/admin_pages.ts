/** The admin pages in Chromium, and the routes behind them, with a year of usage. */
import assert from "node:assert/strict";
import { launchBrowser, openPage } from "../support/browser.ts";
import { addEvents, addUsage, addUsers } from "./bulk_data.ts";
import { buildHomeOptions } from "./bulkhead.ts";
import { DATABASES, startDeployment } from "./deployment.ts";
import { measureRounds, printGrowthTable } from "./measure.ts";
import { measureWithCpu } from "./process_tree.ts";

const EVENTS_PER_USER = 250;
const USERS_PER_PLUGIN = 100;
/** By page, a selector for an element that appears once its data has loaded. */
const PAGES = {
  users: ".users li",
  plugins: ".plugin-status",
  events: ".data-table tbody tr",
  usage: ".usage-section tbody tr",
};
const ROUTES = [
  "admin/users",
  "extensions",
  "admin/events",
  "admin/usage?by=user&since=30d",
  ...["user", "model", "plugin", "day"].map((by) => `admin/usage?by=${by}&since=365d`),
];

async function measurePages(browser, database, userCount) {
  await using cleanup = new AsyncDisposableStack();
  const deployment = await startDeployment(cleanup, database, {
    ...buildHomeOptions(userCount / USERS_PER_PLUGIN),
    users: ["admin"],
    basePlugins: [],
    async seed(db) {
      await addUsers(db, userCount);
      await addEvents(db, userCount * EVENTS_PER_USER, Date.now());
      await addUsage(db, userCount, Date.now());
    },
  });
  const page = cleanup.use(await openPage(browser, deployment, { as: "admin" }));
  const loadPage = async (name, selector) => {
    await page.goto(`${deployment.url}/workspace/admin/${name}`);
    await page.locator(selector).first().waitFor();
  };
  const getRoute = async (path) =>
    assert.equal((await deployment.as("admin").get(`/api/${path}`)).status, 200);
  const createTimer = (operation) => () => measureWithCpu(deployment.pids, operation);
  return await measureRounds(Object.fromEntries([
    ...Object.entries(PAGES).map((
      [name, selector],
    ) => [`${name} page`, createTimer(() => loadPage(name, selector))]),
    ...ROUTES.map((path) => [path, createTimer(() => getRoute(path))]),
  ]));
}

export async function benchAdminPages(cleanup) {
  const browser = cleanup.use(await launchBrowser());
  for (const database of DATABASES) {
    printGrowthTable(`Admin pages on ${database}`, {
      "200 users, 2 plugins, 50,000 events": await measurePages(browser, database, 200),
      "ten times": await measurePages(browser, database, 2000),
    });
  }
}
