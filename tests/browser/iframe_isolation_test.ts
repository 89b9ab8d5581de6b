import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createBrowserSuite, launchBrowser } from "../support/browser.ts";
import {
  createModuleCode,
  createModulesEntry,
  getNavigationLink,
  getPagePath,
  getSurface,
  openAliceTab,
  readRecordedValues,
  runAction,
  waitForPryAttempts,
  watchConsole,
} from "../support/iframes.ts";
import { startModel } from "../support/model.ts";
import { startBulkhead, waitUntil } from "../support/server.ts";
import { runThread } from "../support/threads.ts";
import { getButton, sendMessage } from "../support/workspace.ts";

const createConfig = (model, target, modules) => ({
  model: model.config,
  plugins: [createModulesEntry({ modules, target: target.url })],
});

/** The tests share the cache of module descriptions. Without it, each page starts a process for each module. */
const test = createBrowserSuite(async (resources) => {
  const requests = [];
  const listener = resources.use(
    Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url, headers }) => {
      requests.push({ path: new URL(url).pathname, referrer: headers.get("referer") });
      return new Response("", {
        headers: { "access-control-allow-origin": "*", "content-type": "text/html" },
      });
    }),
  );
  const target = { url: `http://127.0.0.1:${listener.addr.port}`, requests };
  const model = resources.use(startModel());
  model.otherwise = "Mock answer";
  const config = createConfig(model, target, { probe: true, pry: true, unruly: true, rich: true });
  const server = resources.use(await startBulkhead({ config }));
  const chatPath = `/workspace/chats/${(await runThread(server.as("alice"), "Hello")).threadId}`;
  return { server, model, target, chatPath };
}, { launch: launchBrowser, clearStorage: false });

test("a sandboxed module reaches nothing but its own actions", async ({ openTab, server, target }) => {
  await using page = await openAliceTab(openTab, server, getPagePath("pry"));
  const outcomes = await waitForPryAttempts(server);
  assert.deepEqual(Object.keys(outcomes).filter((name) => outcomes[name] !== "refused"), []);
  assert.equal(Object.keys(outcomes).length, 17);
  for (const name of ["Navigate", "Submit", "Download"]) {
    await getSurface(page).getByRole("button", { name }).click();
    await page.getByText("Extension page unavailable").waitFor();
    await page.reload();
    await waitForPryAttempts(server);
  }

  // The page itself may follow a link there, which shows that the target was listening all along.
  await getNavigationLink(page, "Probe").click();
  await getSurface(page).getByRole("link", { name: "Handled link" }).click();
  await getSurface(page).getByRole("link", { name: "Stopped link" }).click();
  await page.getByRole("dialog").getByText(`${target.url}/stopped`).waitFor();
  await getButton(page, "Cancel").click();
  await page.locator("dialog").waitFor({ state: "detached" });
  await getSurface(page).getByRole("link", { name: "Plain link" }).click();
  assert.deepEqual(target.requests, []);
  await page.getByRole("dialog").getByRole("button", { name: "Open link" }).click();
  assert.deepEqual(await waitUntil(() => target.requests[0]), { path: "/plain", referrer: null });
});

test("WebRTC obtained from a nested document sends nothing", async ({ openTab, server }) => {
  let packetCount = 0;
  await using stun = createSocket("udp4").on("message", () => packetCount++);
  await using control = createSocket("udp4");
  await Promise.all([stun, control].map((socket) => once(socket.bind(0, "127.0.0.1"), "listening")));
  async function gatherIceCandidates(_, port) {
    globalThis.peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:127.0.0.1:${port}` }] });
    peer.createDataChannel("x");
    await peer.setLocalDescription();
  }
  await using page = await openAliceTab(openTab, server, getPagePath("probe"));
  await getSurface(page).getByText("Probe in").evaluate(() => {
    document.body.append(Object.assign(document.createElement("iframe"), { srcdoc: "<p>Nested" }));
  });
  // Chromium may refuse by ending the iframe's process.
  await getSurface(page).frameLocator("iframe").getByText("Nested").evaluate(
    gatherIceCandidates,
    stun.address().port,
  )
    .catch((error) => assert.match(error.message, /crashed/));
  // The same code in a page does send, and by then the iframe would have.
  await using other = await openAliceTab(openTab, server, "/workspace/account");
  await Promise.all([
    once(control, "message"),
    other.locator("body").evaluate(gatherIceCandidates, control.address().port),
  ]);
  assert.equal(packetCount, 0);
});

const clickButton = (page, name) => getSurface(page).getByRole("button", { name }).click();

async function assertNoRecordedValues(server) {
  for (const name of ["probe", "unruly"]) {
    assert.deepEqual((await server.as("alice").action(`test.${name}`, "received")).body, []);
  }
}

test("an iframe cannot act for another plugin, or call a method that it was not given", async ({ openTab, server, chatPath }) => {
  await using page = await openAliceTab(openTab, server, chatPath);
  const waitForLog = watchConsole(page);
  await runAction(page, "Probe en-US", "Report");
  await readRecordedValues(server, "probe");
  await getNavigationLink(page, "Unruly").click();
  await clickButton(page, "Forge");
  await waitForLog(/forged/);
  await clickButton(page, "Toast");
  await waitForLog(/"throw".*not available here/);
  await assertNoRecordedValues(server);
});

/** All messages then count toward one second, however slowly a busy machine delivers them. */
function freezePageClock() {
  if (globalThis === top) performance.now = () => 0;
}

for (
  const name of ["Not text", "Not JSON", "Stray reply", "Too long", "Flood the port", "Flood the window"]
) {
  test(`an iframe is closed on a protocol violation: ${name}`, async ({ openTab, server }) => {
    await using page = await openAliceTab(openTab, server, getPagePath("unruly"), freezePageClock);
    await clickButton(page, name).catch((error) => assert.match(error.message, /detached|closed/));
    await page.getByText("Extension page unavailable").waitFor();
    await assertNoRecordedValues(server);
  });
}

test("a hidden iframe may show five toasts", async ({ openTab, server, chatPath }) => {
  await using page = await openAliceTab(openTab, server, chatPath);
  const waitForLog = watchConsole(page);
  await runAction(page, "Unruly", "Nag");
  await waitForLog(/may show 5 messages/);
  assert.match(await page.getByText(/^Nag \d+/).last().innerText(), /Nag 4/);
});

test("a hidden iframe is closed if it takes the focus", async ({ openTab, server, chatPath }) => {
  await using page = await openAliceTab(openTab, server, chatPath);
  const waitForLog = watchConsole(page);
  await runAction(page, "Unruly", "Take the focus");
  await waitForLog(/took the keyboard focus/);
  await page.getByRole("button", { name: "Unruly" }).and(page.locator(":focus")).waitFor();
});

test("a page is closed if it keeps taking the focus from a dialog", async ({ openTab, server }) => {
  await using page = await openAliceTab(openTab, server, getPagePath("unruly"));
  const waitForLog = watchConsole(page);
  await clickButton(page, "Take the focus");
  await getButton(page, "Search chats").dispatchEvent("click");
  await waitForLog(/took the keyboard focus/);
  await page.keyboard.type("private");
  assert.equal(await page.getByRole("searchbox").inputValue(), "private");
});

test("a module does not load if the probe and its control both fail on the network", async ({ openTab, server }) => {
  await using page = await openAliceTab(openTab, server, getPagePath("probe"));
  await getSurface(page).getByText("Probe in").waitFor();
  await page.context().route(/\/probe(\?\w+)?$/, (route) => route.abort());
  await page.reload();
  await page.getByText("Extension page unavailable").waitFor();
});

test("a page or an action in a busy loop leaves the chat and other plugins usable", async ({ openTab, server, chatPath }) => {
  await using page = await openAliceTab(openTab, server, getPagePath("unruly"));
  let waitForLog = watchConsole(page);
  await getSurface(page).getByRole("button", { name: "Spin" }).click();
  await waitForLog(/spinning/);
  await page.getByRole("button", { name: /^Actions for/ }).press("Enter");
  await page.getByRole("menuitem", { name: "Report" }).click();
  await readRecordedValues(server, "probe");

  await page.locator(`nav a[href="${chatPath}"]`).click();
  waitForLog = watchConsole(page);
  await runAction(page, "Unruly", "Spin");
  await waitForLog(/spinning/);
  await sendMessage(page, "Still there?");
  await page.getByText("Mock answer").nth(1).waitFor();
  await getNavigationLink(page, "Probe").click();
  await getSurface(page).getByText("Probe in en-US").waitFor();
});

test("neither an SVG nor an iframe's document has an origin when opened directly", async ({ openTab, server }) => {
  await using page = await openAliceTab(openTab, server, getPagePath("rich"));
  const iframeUrl = await getSurface(page).getByRole("status").evaluate(() => location.href);
  const { entry } = (await server.as("alice").get("/api/plugins")).body.find(({ module }) =>
    module === "rich"
  );
  for (const url of [`${iframeUrl}files/script.svg`, server.url + entry.replace("index.mjs", "script.svg")]) {
    await page.goto(url);
    assert.deepEqual(await page.locator("svg").evaluate((svg) => [origin, svg.dataset.ran]), [
      "null",
      undefined,
    ]);
  }
  await page.goto(iframeUrl);
  assert.equal(await page.evaluate(() => origin), "null");
});

test("a module that blocks while loading is stopped, and delays no other", async ({ openTab, model, target }) => {
  const spinner = createModuleCode("spinner", { before: "while (true);" });
  await using server = await startBulkhead({
    config: createConfig(model, target, { spinner, fine: createModuleCode("fine") }),
  });
  // The test calls the watchdog's interval callback itself. Playwright's clock would wait for the blocked iframe.
  await using page = await openAliceTab(openTab, server, getPagePath("fine"), () => {
    globalThis.ticks = [];
    globalThis.setInterval = (tick) => void ticks.push(tick);
  });
  const waitForLog = watchConsole(page);
  await getSurface(page).getByText("Page of fine").waitFor();
  // Two watchdogs, and the focus guard of each of the three iframes.
  await page.waitForFunction(() => ticks.length === 5);
  assert.equal(await page.locator("body > iframe").count(), 1);
  await page.evaluate(() => Array.from({ length: 21 }, () => ticks.forEach((tick) => tick())));
  await waitForLog(/test.spinner is unavailable.*stopped answering/);
  assert.equal(await page.locator("body > iframe").count(), 0);
});
