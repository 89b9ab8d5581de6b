/** Iframes and trusted modules load wherever the browser finds the gateway. */
import assert from "node:assert/strict";
import { launchBrowser, openPage, SKIP_WITHOUT_BROWSER } from "../support/browser.ts";
import {
  createBuiltinEntry,
  createModulesEntry,
  getNavigationLink,
  getPagePath,
  getSurface,
  waitForPryAttempts,
  watchConsole,
} from "../support/iframes.ts";
import { PASSWORD, startBulkhead } from "../support/server.ts";
import { submitForm } from "../support/workspace.ts";

Deno.test("plugin pages load behind a proxy", { ignore: SKIP_WITHOUT_BROWSER }, async (t) => {
  const startListener = (handle) => Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, handle);
  // It rewrites Host and strips the prefix, so nothing in a request tells the gateway its public address.
  await using proxy = startListener((request) => {
    const { pathname, search } = new URL(request.url);
    if (!pathname.startsWith("/team/")) return new Response(null, { status: 404 });
    const headers = new Headers(request.headers);
    headers.delete("host");
    headers.set("accept-encoding", "identity");
    const { method, body } = request;
    return fetch(gatewayOrigin + pathname.slice("/team".length) + search, { method, headers, body });
  });
  const publicUrl = `http://127.0.0.1:${proxy.addr.port}/team`;
  const leaks = [];
  // It passes on the page and its scripts, but loses the page's policy on the way.
  await using pageServer = startListener(async ({ url }) => {
    if (url.endsWith("/leak")) leaks.push(url);
    const { body, headers } = await fetch(gatewayOrigin + new URL(url).pathname);
    return new Response(body, { headers: { "content-type": headers.get("content-type") } });
  });
  const pageOrigin = `http://127.0.0.1:${pageServer.addr.port}`;

  await using server = await startBulkhead({
    config: {
      server: { public_url: publicUrl, cors_origins: [pageOrigin] },
      plugins: [
        createModulesEntry({
          modules: { rich: true, pry: true, unruly: true },
          target: `${pageOrigin}/leak`,
        }),
        createBuiltinEntry("bookmarks", { ui: "trusted" }),
      ],
    },
  });
  const gatewayOrigin = new URL(server.url).origin;
  await using browser = await launchBrowser();

  async function assertPluginPagesLoad(base) {
    const page = await openPage(browser, { url: base }, { path: getPagePath("rich") });
    await submitForm(page, { Username: "alice", Password: PASSWORD });
    assert.match(await getSurface(page).getByRole("status").innerText(), /"font":"loaded","sum":42/);
    await getNavigationLink(page, "My bookmarks").click();
    await getSurface(page, "trusted").getByText("No bookmarks yet").waitFor();
    await getSurface(page, "trusted").locator("img").evaluate((image) => image.decode());
    return page;
  }

  await t.step("under a path prefix", async () => {
    await using _page = await assertPluginPagesLoad(publicUrl);
  });

  await t.step("at an IPv6 address, which a policy cannot name, outside a secure context", async () => {
    await using page = await assertPluginPagesLoad(
      `http://[::ffff:127.0.0.1]:${new URL(gatewayOrigin).port}/team`,
    );
    assert.equal(await page.evaluate(() => isSecureContext), false);
    // Iframes share a process here, so the next one starts beside the one that spins.
    const waitForLog = watchConsole(page);
    await getNavigationLink(page, "Unruly").click();
    await getSurface(page).getByRole("button", { name: "Spin" }).click();
    await waitForLog(/spinning/);
    await page.evaluate(() => history.go(-2));
    await getSurface(page).getByText('"sum":42').waitFor();
  });

  await t.step("from another origin, where an iframe still cannot navigate", async () => {
    await using page = await assertPluginPagesLoad(`${pageOrigin}/team`);
    await page.goto(`${pageOrigin}/team${getPagePath("pry")}`);
    await waitForPryAttempts(server);
    await getSurface(page).getByRole("button", { name: "Navigate" }).click();
    await page.getByText("Extension page unavailable").waitFor();
    assert.deepEqual(leaks, []);
  });
});
