/** The isolation of plugins' iframes in Firefox. `iframe_isolation_test.ts` has the same for Chromium. */
import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:http";
import {
  clickControl,
  launchFirefox,
  openFirefoxTab,
  SKIP_WITHOUT_FIREFOX,
  waitForPageText,
} from "../support/firefox.ts";
import {
  createBuiltinEntry,
  createModulesEntry,
  getPagePath,
  readRecordedValues,
  waitForPryAttempts,
} from "../support/iframes.ts";
import { startModel } from "../support/model.ts";
import { getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";
import { runThread } from "../support/threads.ts";

const resources = new AsyncDisposableStack();
let server, browser, chatPath, targetPort;
/** What has reached the target's TCP and UDP port. */
const contacts = [];

Deno.test.beforeAll(async () => {
  if (SKIP_WITHOUT_FIREFOX) return;
  const tcp = createServer((_, response) => response.end()).on("connection", () => contacts.push("TCP"));
  resources.defer(() => tcp.close().closeAllConnections());
  await once(tcp.listen(0, "127.0.0.1"), "listening");
  targetPort = tcp.address().port;
  const udp = resources.use(createSocket("udp4").on("message", () => contacts.push("UDP")));
  await once(udp.bind(targetPort, "127.0.0.1"), "listening");
  const model = resources.use(startModel());
  model.otherwise = "Mock answer";
  const modules = { probe: true, pry: true, unruly: true, rich: true, tunnel: true };
  const target = `http://127.0.0.1:${targetPort}`;
  const plugins = [
    createModulesEntry({ modules, target }, { ui: "any_browser" }),
    createModulesEntry({ modules: { preconnect: true }, target }, { name: "default", use: "default" }),
    createBuiltinEntry("notes"),
  ];
  const files = Object.fromEntries(
    ["mod.ts", "modules/preconnect.mjs"].map((
      path,
    ) => [`default/${path}`, Deno.readTextFileSync(getFixturePath(`iframes/${path}`))]),
  );
  server = resources.use(await startBulkhead({ files, config: { model: model.config, plugins } }));
  chatPath = `/workspace/chats/${(await runThread(server.as("alice"), "Hello")).threadId}`;
  browser = resources.use(await launchFirefox(server));
});
Deno.test.afterAll(() => resources.disposeAsync());

function test(title, path, run) {
  Deno.test(`Firefox: ${title}`, { ignore: SKIP_WITHOUT_FIREFOX }, async () => {
    contacts.length = 0;
    await using page = await openFirefoxTab(browser, server.url + (path ?? chatPath));
    await run(page);
  });
}

test(
  "by default a module does not run, because it could preconnect",
  getPagePath("preconnect"),
  async (page) => {
    await waitForPageText(page, "This browser cannot block");
    assert.deepEqual((await server.as("alice").action("test.preconnect", "received")).body, []);
    assert.deepEqual(contacts, []);
  },
);

test("a built-in plugin's module runs", undefined, (page) => waitForPageText(page, "My notes"));

test("a sandboxed module reaches nothing but its own actions", getPagePath("pry"), async (page) => {
  const outcomes = await waitForPryAttempts(server);
  assert.deepEqual(Object.keys(outcomes).filter((name) => outcomes[name] !== "refused"), []);
  assert.equal(Object.keys(outcomes).length, 17);
  await clickControl(page, "Submit");
  for (const name of ["Navigate", "Download"]) {
    // Firefox cancels the navigation and keeps the document, where Chromium replaces it.
    await page.evaluate(() =>
      addEventListener("securitypolicyviolation", (event) => globalThis.directive = event.effectiveDirective)
    );
    await clickControl(page, name);
    assert.equal(await waitUntil(() => page.evaluate(() => globalThis.directive)), "frame-src");
    await page.reload();
    await waitForPryAttempts(server);
  }
  assert.deepEqual(contacts, []);
});

test("WebRTC from a nested document sends nothing", getPagePath("tunnel"), async (page) => {
  await readRecordedValues(server, "tunnel");
  // The same code in the page does send, and by then the iframe would have.
  await using control = createSocket("udp4");
  await once(control.bind(0, "127.0.0.1"), "listening");
  await Promise.all([
    once(control, "message", { signal: AbortSignal.timeout(10_000) }),
    page.evaluate(async (port) => {
      globalThis.peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:127.0.0.1:${port}` }] });
      peer.createDataChannel("x");
      await peer.setLocalDescription();
    }, control.address().port),
  ]);
  assert.deepEqual(contacts, []);
});

test("an iframe cannot act for another plugin", getPagePath("unruly"), async (page) => {
  await clickControl(page, "Forge");
  await clickControl(page, "Not JSON");
  await waitForPageText(page, "Extension page unavailable");
  for (const name of ["probe", "unruly"]) {
    assert.deepEqual((await server.as("alice").action(`test.${name}`, "received")).body, []);
  }
});

for (const name of ["Not text", "Stray reply", "Too long"]) {
  test(`an iframe is closed on a protocol violation: ${name}`, getPagePath("unruly"), async (page) => {
    await clickControl(page, name);
    await waitForPageText(page, "Extension page unavailable");
  });
}

test("a hidden iframe cannot keep the keyboard focus", undefined, async (page) => {
  await clickControl(page, "Unruly");
  await clickControl(page, "Take the focus");
  await waitUntil(() => page.frames().some((frame) => frame.url().includes("/test.unruly/")));
  await page.click("textarea");
  await page.keyboard.type("private", { delay: 100 });
  assert.equal(await page.$eval("textarea", ({ value }) => value), "private");
});

test(
  "neither an SVG nor an iframe's document has an origin when opened directly",
  getPagePath("rich"),
  async (page) => {
    const iframeUrl = await waitUntil(() => page.evaluate(() => document.querySelector("main iframe")?.src));
    for (const url of [`${iframeUrl}files/script.svg`, iframeUrl]) {
      await page.evaluate((url) => void (location.href = url), url);
      await waitUntil(() =>
        page.evaluate((url) => location.href === url && document.readyState === "complete", url).catch(
          () => {},
        )
      );
      assert.deepEqual(await page.evaluate(() => [origin, "ran" in document.documentElement.dataset]), [
        "null",
        false,
      ]);
    }
  },
);
