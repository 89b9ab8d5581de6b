import assert from "node:assert/strict";
import { launchBrowser, openPage, SKIP_WITHOUT_BROWSER } from "../support/browser.ts";
import { startModel } from "../support/model.ts";
import { PASSWORD, startBulkhead } from "../support/server.ts";
import {
  createDeskEntry,
  createDeskFiles,
  getButton,
  getLink,
  sendMessage,
  submitForm,
  waitForText,
} from "../support/workspace.ts";

const PREFIX = "/team/ai";

/** A reverse proxy on loopback for the paths that `shouldForward` accepts. */
function startProxy(getUpstream, shouldForward) {
  const stopping = new AbortController();
  const { addr } = Deno.serve(
    { hostname: "127.0.0.1", port: 0, signal: stopping.signal, onListen() {} },
    (request) => {
      const { pathname, search } = new URL(request.url);
      if (!shouldForward(pathname)) return new Response(null, { status: 404 });
      const { method, headers, body } = request;
      return fetch(getUpstream() + pathname + search, { method, headers, body, redirect: "manual" });
    },
  );
  return { origin: `http://127.0.0.1:${addr.port}`, [Symbol.dispose]: () => stopping.abort() };
}

Deno.test("chat and plugins work", { ignore: SKIP_WITHOUT_BROWSER }, async (t) => {
  const getUpstream = () => new URL(server.url).origin;
  using gateway = startProxy(getUpstream, (path) => path.startsWith(PREFIX));
  using pages = startProxy(getUpstream, (path) => path.startsWith(PREFIX) && !/\/(api|frames?)\//.test(path));
  await using model = startModel();
  await using server = await startBulkhead({
    files: createDeskFiles("desk", "inline"),
    config: {
      server: { public_url: gateway.origin + PREFIX, cors_origins: [pages.origin] },
      auth: { oidc: { issuer: `${pages.origin}/sso`, client_id: "bulkhead" } },
      model: model.config,
      plugins: [
        createDeskEntry("desk"),
        createDeskEntry("inline", { suffix: " in the page" }, { ui: "trusted" }),
      ],
    },
  });
  await using browser = await launchBrowser();

  for (const [name, { origin }] of [["under a path prefix", gateway], ["from a separate origin", pages]]) {
    await t.step(name, async () => {
      await using page = await openPage(browser, { url: origin + PREFIX }, { path: "" });
      const apiOrigins = new Set();
      page.on(
        "request",
        (request) => request.url().includes("/api/") && apiOrigins.add(new URL(request.url()).origin),
      );
      const sso = new URL(await getLink(page, "Continue with single sign-on").getAttribute("href"));
      assert.equal(sso.origin + sso.pathname, `${gateway.origin}${PREFIX}/api/auth/oidc/login`);
      assert.equal(new URL(sso.searchParams.get("next"), gateway.origin).href, page.url());
      await submitForm(page, { Username: "alice", Password: PASSWORD });
      model.script("Right here");
      await sendMessage(page, "Where are you?");
      await getButton(page, "Copy answer").waitFor();
      assert.ok(page.url().startsWith(`${origin}${PREFIX}/workspace/chats/`));
      await page.reload();
      await waitForText(page, "Right here");
      await getLink(page, "My desk").click();
      await getButton(page.frameLocator("main iframe"), "Visit").waitFor();
      await getLink(page, "My desk in the page").click();
      await getButton(page, "Visit").waitFor();
      await getLink(page, "Account: alice").click();
      await waitForText(page, `${gateway.origin}${PREFIX}/mcp`);
      assert.deepEqual([...apiOrigins], [gateway.origin]);
      assert.deepEqual(page.uncaughtErrors, []);
    });
  }
});
