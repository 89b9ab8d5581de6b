/** Prints the workspace's script size, and how it types and streams in a short and a long thread with 20 plugins. */
import { launchBrowser, openPage } from "../support/browser.ts";
import { startModel } from "../support/model.ts";
import { getFixturePath, sleep, startBulkhead } from "../support/server.ts";
import { runThread } from "../support/threads.ts";
import {
  createDeskEntry,
  createDeskFiles,
  getButton,
  getComposer,
  getLink,
  waitForText,
} from "../support/workspace.ts";

const PLUGINS = 20;
const DELTAS = 600;
const DELTA_MS = 5;
const TYPED = "The quick brown fox jumps over the lazy dog, twice over and back again.";

function formatPercentiles(samples) {
  const getPercentile = (fraction) =>
    samples.toSorted((a, b) => a - b)[Math.floor(fraction * (samples.length - 1))].toFixed(1);
  return `${getPercentile(0)} / ${getPercentile(0.5)} / ${getPercentile(0.95)} / ${getPercentile(1)}`;
}

/** Runs in the page. A key's cost lasts until the task after the next paint. */
function installSampler() {
  const samples = globalThis.samples = { keys: [], frames: [] };
  addEventListener("keydown", ({ timeStamp }) => {
    requestAnimationFrame(() => setTimeout(() => samples.keys.push(performance.now() - timeStamp)));
  });
  const sampleNextFrame = (last) =>
    requestAnimationFrame((now) => {
      if (document.querySelector(".writing")) samples.frames.push(now - last);
      sampleNextFrame(now);
    });
  sampleNextFrame(performance.now());
}

function createPacedReply() {
  const createWord = (index) => index % 40 === 39 ? "end.\n\n" : index % 7 ? "word " : "**bold** ";
  const deltas = Array.from({ length: DELTAS }, (_, index) => [sleep(index * DELTA_MS), createWord(index)]);
  return { text: [...deltas.flat(), "Finished"] };
}

export async function benchBrowser() {
  await using model = startModel();
  const history = {
    name: "history",
    use: getFixturePath("workspace/history.ts"),
    permissions: { agent: ["middleware"] },
  };
  const desks = Array.from(
    { length: PLUGINS },
    (_, index) => createDeskEntry(`desk${index}`, { suffix: ` ${index}` }),
  );
  await using server = await startBulkhead({
    files: createDeskFiles(...desks.map(({ name }) => name)),
    config: { model: model.config, plugins: [history, ...desks] },
  });
  await using browser = await launchBrowser();
  await using page = await openPage(browser, server, { as: "alice" });
  await getLink(page, `My desk ${PLUGINS - 1}`).waitFor();

  const scriptBytes = await page.evaluate(() =>
    performance.getEntriesByType("resource")
      .filter(({ name }) => /\/static\/.*\.js$/.test(name))
      .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0)
  );
  console.log(`First load: ${(scriptBytes / 1000).toFixed(1)} KB of gzipped script`);

  const rows = {};
  for (const length of [10, 1000]) {
    model.script("The last answer", createPacedReply);
    const { threadId } = await runThread(server.as("alice"), `history ${length}`);
    const start = performance.now();
    await page.goto(`${server.url}/workspace/chats/${threadId}`);
    await page.locator("[role=log] > :last-child").waitFor();
    const openMs = Math.round(performance.now() - start);
    await getLink(page.locator(".main-nav"), `My desk ${PLUGINS - 1}`).waitFor();
    await getButton(page.locator(".toolbar"), "More actions").waitFor();

    await getComposer(page).focus();
    await page.evaluate(installSampler);
    await page.keyboard.type(TYPED, { delay: 40 });
    await page.keyboard.press("Enter");
    // Waiting by a locator would search the whole page again and again, while its frames are timed.
    await sleep(DELTAS * DELTA_MS + 1000);
    await waitForText(page.locator("[role=log] > :last-child"), "Finished");
    const { keys, frames } = await page.evaluate(() => globalThis.samples);
    rows[`${length} messages`] = {
      "load": openMs,
      "key to paint": formatPercentiles(keys),
      "frame, streaming": formatPercentiles(frames),
    };
  }
  console.log(`With ${PLUGINS} plugins, in ms (minimum / median / 95th percentile / maximum):`);
  console.table(rows);
}
