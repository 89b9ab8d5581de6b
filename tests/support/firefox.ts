/** Drives the workspace in real Firefox, over WebDriver BiDi. */
import { findExecutable, PASSWORD, shouldSkipSuite, waitUntil } from "./server.ts";

const executablePath = findExecutable("firefox-esr") ?? findExecutable("firefox");

/** For a test's `ignore`. */
export const SKIP_WITHOUT_FIREFOX = shouldSkipSuite("Firefox", executablePath);

/** Starts a browser in which `alice` is signed in to `server`. */
export async function launchFirefox(server) {
  const browser = await (await import("puppeteer-core")).launch({
    browser: "firefox",
    executablePath,
    extraPrefsFirefox: {
      // Only loopback is resolved. Firefox otherwise hides loopback from WebRTC.
      "network.dns.forceResolve": "127.0.0.1",
      // The default, which Puppeteer sets to 0.
      "network.http.speculative-parallel-limit": 20,
      "media.peerconnection.ice.loopback": true,
    },
  });
  const [page] = await browser.pages();
  await page.goto(`${server.url}/login`);
  await page.evaluate(
    (body) =>
      fetch("/api/auth/login", { method: "POST", headers: { "content-type": "application/json" }, body })
        .then(() => {}),
    JSON.stringify({ username: "alice", password: PASSWORD }),
  );
  return browser;
}

/** A new tab, which is closed when it is disposed of. */
export async function openFirefoxTab(browser, url) {
  const page = await browser.newPage();
  await page.goto(url);
  return page;
}

export const waitForPageText = (page, text) =>
  waitUntil(
    () => page.evaluate((text) => document.body.textContent.includes(text), text),
    `the text "${text}"`,
  );

/** Clicks the button or menu item with this text, in the page or in a plugin's iframe. */
export async function clickControl(page, text) {
  const findControl = (text) =>
    [document, ...[...document.querySelectorAll("body > div")].flatMap((host) => host.shadowRoot ?? [])]
      .flatMap((root) => [...root.querySelectorAll("button, [role=menuitem]")])
      .findLast((control) => control.textContent.trim() === text);
  const element = await waitUntil(async () => {
    for (const frame of page.frames().toReversed()) {
      // For a frame that has been detached, `evaluateHandle` throws synchronously.
      const handle = await Promise.try(() => frame.evaluateHandle(findControl, text)).catch(() => {});
      const found = handle?.asElement();
      if (found) return found;
    }
  }, `the control "${text}"`);
  await element.click();
}
