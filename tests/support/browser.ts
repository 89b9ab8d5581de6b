/** Drives the workspace in real Chromium. */
import assert from "node:assert/strict";
import { createContextPool } from "./context_pool.ts";
import { findExecutable, PASSWORD, shouldSkipSuite } from "./server.ts";

const findBrowser = (...names) => Deno.env.get("CHROMIUM") ?? names.map(findExecutable).find(Boolean);
const CHROMIUM_PATH = findBrowser("chromium", "chromium-browser", "google-chrome");
const HEADLESS_SHELL_PATH = findBrowser("chromium-headless-shell") ?? CHROMIUM_PATH;

/** For a test's `ignore`. */
export const SKIP_WITHOUT_BROWSER = shouldSkipSuite("Chromium", CHROMIUM_PATH);

/** This list replaces Playwright's. The first three each start a process, for every window, that no test uses. */
const DISABLED_FEATURES = [
  "WebUIOmniboxPopup",
  "WebUIOmniboxAimPopup",
  "SpareRendererForSitePerProcess",
  "AimEnabled",
  "AvoidUnnecessaryBeforeUnloadCheckSync",
  "DestroyProfileOnBrowserClose",
  "HttpsFirstBalancedModeAutoEnable",
  "HttpsUpgrades",
  "LensOverlay",
  "MediaRouter",
  "NetworkTimeServiceQuerying",
  "OptimizationHints",
  "PaintHolding",
  "PreconnectToSearch",
];

async function launchChromium(executablePath, disabledFeatures = [], args = []) {
  const { chromium } = await import("playwright-core");
  return await chromium.launch({
    executablePath,
    args: [
      `--disable-features=${[...DISABLED_FEATURES, ...disabledFeatures]}`,
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      ...args,
    ],
  });
}

/** Chromium with its default process model, in which a sandboxed iframe is outside its page's process. */
export const launchBrowser = () => launchChromium(CHROMIUM_PATH);

/** Chromium without its window UI, and with iframes in their page's process. It needs about 40% less CPU time. */
export const launchHeadlessShell = () =>
  launchChromium(
    HEADLESS_SHELL_PATH,
    ["IsolateSandboxedIframes", "RenderDocument"],
    [
      "--disable-site-isolation-trials",
      "--in-process-gpu",
      "--renderer-process-limit=1",
      "--process-per-site",
    ],
  );

export const createBrowserContext = (browser, options = {}) =>
  browser.newContext({ locale: "en-US", reducedMotion: "reduce", ...options });

/** Gives a browser context a login of a seeded account. */
export async function signIn(context, server, username) {
  const response = await fetch(`${server.url}/api/auth/login`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ username, password: PASSWORD }),
  });
  assert.equal(response.status, 200, await response.text());
  await context.addCookies(
    response.headers.getSetCookie().map((cookie) => {
      const [, name, value] = cookie.match(/^([^=]+)=([^;]*)/);
      const path = cookie.match(/; Path=([^;]+)/i)[1];
      const httpOnly = /; HttpOnly/i.test(cookie);
      return { name, value, domain: new URL(server.url).hostname, path, httpOnly, sameSite: "Lax" };
    }),
  );
}

async function loadPage(page, server, { as, path }) {
  page.uncaughtErrors = [];
  page.on("pageerror", (error) => page.uncaughtErrors.push(error.message));
  if (as) await signIn(page.context(), server, as);
  await page.goto(server.url + path);
  return page;
}

/**
 * Opens `path` in a browser context of its own, signed in if `as` names an account. Other options are
 * Playwright's. `page.uncaughtErrors` collects uncaught errors, and disposing of the page closes its context.
 */
export async function openPage(browser, server, { as = undefined, path = "/", ...options } = {}) {
  const context = await createBrowserContext(browser, options);
  const page = await context.newPage();
  page[Symbol.asyncDispose] = () => context.close();
  return await loadPage(page, server, { as, path });
}

/** Unlike `evaluate`, the DevTools protocol uses V8's compilation cache. It is used for a page's main frame. */
async function injectAxe(target) {
  const expression = await Deno.readTextFile(new URL(import.meta.resolve("axe-core/axe.min.js")));
  if (!target.context) return await target.evaluate(expression);
  const session = await target.context().newCDPSession(target);
  await session.send("Runtime.evaluate", { expression });
  await session.detach();
}

/** Fails on any serious or critical finding of axe-core, in the page or a plugin's page inside it. */
export async function assertAccessible(page, options = {}) {
  const surfaces = await page.locator("main iframe").elementHandles();
  for (const target of [page, ...await Promise.all(surfaces.map((element) => element.contentFrame()))]) {
    if (!await target.evaluate(() => "axe" in globalThis)) await injectAxe(target);
    const violationMessages = await target.evaluate(async (options) => {
      const { violations } = await globalThis.axe.run({
        iframes: false,
        preload: false,
        resultTypes: ["violations"],
        ...options,
      });
      return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    }, options);
    assert.deepEqual(violationMessages, []);
  }
}

/**
 * Returns a `test(title, run)` whose tests share one browser and the fixtures that `setUp(resources)` returns.
 * `resources` is an `AsyncDisposableStack`. `run` receives the fixtures, `browser`, and `openTab(options)`, which is
 * like `openPage` for `options.server` or the fixture `server`, in a context from a pool. `options.initScript` runs
 * before each document's scripts. An uncaught error in such a page fails the test, unless `options.ignoreErrors`.
 * Tests of isolation pass `launch: launchBrowser`. With `clearStorage: false`, tests share `localStorage`.
 */
export function createBrowserSuite(
  setUp,
  { ignore = false, launch = launchHeadlessShell, clearStorage = true } = {},
) {
  ignore ||= SKIP_WITHOUT_BROWSER;
  const resources = new AsyncDisposableStack();
  const pool = createContextPool((options) => createBrowserContext(fixtures.browser, options), {
    clearStorage,
  });
  let fixtures;
  Deno.test.beforeAll(async () => {
    if (ignore) return;
    fixtures = { browser: resources.use(await launch()), ...await setUp(resources) };
  });
  Deno.test.afterAll(() => resources.disposeAsync());

  return (title, run) =>
    Deno.test(title, { ignore }, async () => {
      await using tabs = new AsyncDisposableStack();
      const checkedPages = [];
      async function openTab(options = {}) {
        const { server = fixtures.server, as, path = "/", initScript, ignoreErrors, ...tabOptions } = options;
        const page = tabs.use(await pool.openTab(tabOptions));
        if (initScript) await page.addInitScript(initScript);
        if (!ignoreErrors) checkedPages.push(page);
        return await loadPage(page, server, { as, path });
      }
      await run({ ...fixtures, openTab });
      assert.deepEqual(checkedPages.flatMap((page) => page.uncaughtErrors), []);
    });
}
