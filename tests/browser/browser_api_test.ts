/** Browser API v1, which behaves alike in an iframe and in the page. */
import assert from "node:assert/strict";
import { createBrowserSuite, signIn } from "../support/browser.ts";
import {
  createModulesEntry,
  getNavigationLink,
  getPagePath,
  getSurface,
  openAliceTab,
  readRecordedValues,
  runAction,
  watchConsole,
} from "../support/iframes.ts";
import { startModel } from "../support/model.ts";
import { startBulkhead } from "../support/server.ts";
import { runThread } from "../support/threads.ts";

/** Shown in the confirmation, and never opened. */
const TARGET = "https://links.invalid";

/** Opens the probe's page. `evaluateInProbe(run)` calls `run({ root, context }, argument)` in its realm. */
async function openProbe({ openTab, server, ui }) {
  const page = await openAliceTab(openTab, server, getPagePath("probe"));
  const surface = getSurface(page, ui);
  const evaluateInProbe = (run, argument = undefined) =>
    surface.getByText("Probe in").evaluate((_, [code, value]) => eval(code)(globalThis.probe, value), [
      String(run),
      argument,
    ]);
  await surface.getByText("Probe in en-US").click();
  return Object.assign(page, { surface, evaluateInProbe, waitForLog: watchConsole(page) });
}

function createConfig(model, ui) {
  const config = { modules: { probe: true, rich: true }, target: TARGET, hidden: "SECRET" };
  const plugins = [createModulesEntry(config, { ui, permissions: { agent: ["middleware"] } })];
  return { model: model.config, plugins };
}

async function reloadConfig({ home }, config) {
  await home.configure(config);
  await home.run(["reload"]);
}

const UI_MODES = ["sandboxed", "trusted"];

const test = createBrowserSuite(async (resources) => {
  const model = resources.use(startModel());
  model.otherwise = "Answer";
  const servers = {};
  for (const ui of UI_MODES) {
    servers[ui] = resources.use(await startBulkhead({ config: createConfig(model, ui) }));
  }
  return { model, servers };
});

function testInEachMode(title, run) {
  for (const ui of UI_MODES) {
    test(`ui: ${ui}: ${title}`, ({ openTab, model, servers }) =>
      run({ openTab, model, server: servers[ui], ui }));
  }
}

testInEachMode(
  "mount gets a div in a shadow root, public settings, and only its own actions",
  async (fixtures) => {
    await using page = await openProbe(fixtures);
    const actual = await page.evaluateInProbe(
      async ({ root, context: { namespace, settings, callBackend } }) => {
        const getFailure = (...args) =>
          callBackend(...args).catch(({ message, status }) => `${status} ${message}`);
        return {
          root: [root.localName, root.parentNode instanceof ShadowRoot],
          identity: [namespace, settings],
          echoes: await Promise.all(Array.from({ length: 100 }, () => callBackend("slow", { ms: 1 }))),
          failures: await Promise.all([
            getFailure("refuse"),
            getFailure("record", []),
            getFailure("record", { text: "x".repeat(2 ** 21) }),
            getFailure("undeclared"),
          ]),
        };
      },
    );
    assert.deepEqual(actual.root, ["div", true]);
    assert.deepEqual(actual.identity, ["test.probe", { enabled: true, target: TARGET }]);
    assert.deepEqual(actual.echoes, Array(100).fill("late"));
    assert.deepEqual(actual.failures.slice(0, 3), [
      "422 Not today",
      "422 Plugin action requires a JSON object.",
      "413 Plugin action input exceeds 256 KiB.",
    ]);
    assert.match(actual.failures[3], /test.probe declares no such action/);
  },
);

testInEachMode("a page can open only its user's conversations and web links", async (fixtures) => {
  await using page = await openProbe(fixtures);
  const { threadId } = await runThread(fixtures.server.as("bob"), "Private");
  for (const id of [threadId, "missing", "../auth/me"]) {
    await assert.rejects(page.evaluateInProbe(({ context }, id) => context.openConversation(id), id));
  }
  await assert.rejects(page.evaluateInProbe(({ context }) => context.openLink("javascript:1")), /Only http/);
  assert.ok(page.url().endsWith(getPagePath("probe")));
  await page.surface.getByRole("button", { name: "Open link" }).click();
  await page.getByRole("dialog").getByText(`${TARGET}/button`).waitFor();
});

testInEachMode("aborting the signal of callBackend cancels its request", async (fixtures) => {
  await using page = await openProbe(fixtures);
  const [request, errorName] = await Promise.all([
    page.waitForEvent("requestfailed"),
    page.evaluateInProbe(({ context }) =>
      context.callBackend("slow", { ms: 20_000 }, { signal: AbortSignal.timeout(200) }).catch(({ name }) =>
        name
      )
    ),
  ]);
  assert.deepEqual([request.url().split("/").at(-1), errorName], ["slow", "TimeoutError"]);
});

testInEachMode(
  "an action opens its plugin's page, which gets the conversation's id",
  async ({ openTab, server, ui }) => {
    const { threadId } = await runThread(server.as("alice"), "Open me");
    await using page = await openAliceTab(openTab, server, `/workspace/chats/${threadId}`);
    await runAction(page, "Probe en-US", "Open");
    assert.equal(
      await getSurface(page, ui).getByText("Probe in").evaluate(() => probe.context.threadId),
      threadId,
    );
  },
);

testInEachMode("a page follows the theme", async (fixtures) => {
  await using page = await openProbe(fixtures);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.surface.locator("[data-theme=dark]").getByText("Probe in").waitFor();
  const getColor = (locator) => locator.evaluate((node) => getComputedStyle(node).color);
  assert.equal(await getColor(page.surface.getByText("Probe in")), await getColor(page.locator("body")));
});

testInEachMode("a change of locale remounts a page and discards its pending result", async (fixtures) => {
  await using page = await openProbe(fixtures);
  const intercepted = Promise.withResolvers();
  await page.route(/actions\/slow/, intercepted.resolve);
  await page.evaluateInProbe(({ context }) => {
    context.callBackend("slow", { ms: 1 }).then(
      console.log,
      (error) => console.log(`rejected: ${error.name}`),
    );
  });
  const request = await intercepted.promise;
  // Simulates a change of locale in another tab.
  await page.evaluate(() => {
    localStorage.setItem("bulkhead.locale", "zh-CN");
    dispatchEvent(new StorageEvent("storage"));
  });
  await page.surface.getByText("Probe in zh-CN").waitFor();
  await request.continue();
  await page.waitForLog(/rejected: AbortError/);
});

testInEachMode("leaving a page aborts its signal and disposes of it", async (fixtures) => {
  await using page = await openProbe(fixtures);
  const waitForLog = watchConsole(page);
  await page.locator('nav a[href*="capabilities"]').click();
  await waitForLog(/disposed, aborted: true/);
  await page.waitForFunction(() => !document.querySelector("iframe"));
});

testInEachMode(
  "an action gets only what the user can read, and may call, toast, download, ask and fail",
  async (fixtures) => {
    const { server, model } = fixtures;
    model.script(
      { reasoning: "SECRET", calls: [{ name: "read_file", args: { file_path: "/SECRET" } }] },
      { reasoning: "SECRET", text: "<think>SECRET</think>\nVisible answer" },
    );
    const { threadId, raw } = await runThread(server.as("alice"), "Question");
    assert.match(raw, /SECRET/);
    await using page = await openAliceTab(fixtures.openTab, server, `/workspace/chats/${threadId}`);
    await page.getByRole("button", { name: "Probe en-US" }).click();
    assert.deepEqual(await page.getByRole("menuitem").allInnerTexts(), [
      "Report",
      "Download",
      "Ask",
      "Open",
      "Fail",
    ]);
    await page.getByRole("menuitem", { name: "Report" }).click();
    await page.getByText("<b>Reported</b>".padEnd(500, "!"), { exact: true }).waitFor();
    const [report] = await readRecordedValues(server, "probe");
    const { thread, messages } = report.context;
    assert.doesNotMatch(JSON.stringify(report), /SECRET/);
    assert.deepEqual(messages.map(({ type, content }) => [type, content]), [
      ["human", "Question"],
      ["ai", "Visible answer"],
    ]);
    assert.deepEqual([thread.thread_id, thread.values], [threadId, { title: "Question", messages }]);
    assert.deepEqual(report.answer, { id: messages[1].id, text: "Visible answer" });
    assert.equal(report.text, "## User\n\nQuestion\n\n## Assistant\n\nVisible answer");

    const [download] = await Promise.all([
      page.waitForEvent("download"),
      runAction(page, "Probe en-US", "Download"),
    ]);
    assert.equal(await Deno.readTextFile(await download.path()), report.text);
    page.once("dialog", (dialog) => dialog.accept("Ada"));
    await runAction(page, "Probe en-US", "Ask");
    await page.getByText("Name: Ada").waitFor();
    await runAction(page, "Probe en-US", "Fail");
    await page.getByText("The action failed.").waitFor();
  },
);

testInEachMode(
  "chunks, a dynamic import, CSS, images, a font and WASM all load",
  async ({ openTab, server, ui }) => {
    await using page = await openAliceTab(openTab, server, getPagePath("rich"));
    assert.equal(
      await getSurface(page, ui).getByRole("status").innerText(),
      JSON.stringify({ chunk: "lazy", color: "rgb(1, 2, 3)", widths: [3, 3], font: "loaded", sum: 42 }),
    );
  },
);

testInEachMode("a surface that is missing or fails to mount is unavailable", async ({ openTab, server }) => {
  for (const surface of ["throws", "async", "missing"]) {
    await using page = await openAliceTab(openTab, server, getPagePath("probe", surface));
    await page.getByText("Extension page unavailable").waitFor();
  }
});

testInEachMode(
  "a view that another account has taken over is refused, then disposed of",
  async (fixtures) => {
    await using page = await openProbe(fixtures);
    await page.route(/actions\/slow/, (route) => {
      route.continue({
        headers: { ...route.request().headers(), "x-deerflow-plugin-viewer": "someone else" },
      });
    });
    await assert.rejects(
      page.evaluateInProbe(({ context }) => context.callBackend("slow")),
      /Account changed/,
    );
    await page.getByRole("button", { name: "Reload" }).waitFor();

    await signIn(page.context(), fixtures.server, "bob");
    const refused = page.waitForResponse(/actions\/record/);
    await page.evaluateInProbe(({ context }) => void context.callBackend("record").catch(() => {}));
    const response = await refused;
    const alice = (await fixtures.server.as("alice").get("/api/plugins")).body[0].viewer_id;
    assert.equal(response.request().headers()["x-deerflow-plugin-viewer"], alice);
    // The CSRF value is the old login's too, and that check comes first.
    assert.equal(response.status(), 403);
    await page.waitForLog(/disposed, aborted: true/);
    assert.deepEqual((await fixtures.server.as("bob").action("test.probe", "received")).body, []);
  },
);

testInEachMode("a plugin that was removed under an open page makes it say so", async (fixtures) => {
  const { server, model, ui } = fixtures;
  await using page = await openProbe(fixtures);
  await using resources = new AsyncDisposableStack();
  resources.defer(() => reloadConfig(server, createConfig(model, ui)));
  await reloadConfig(server, { model: model.config, plugins: [] });
  await page.evaluateInProbe(({ context }) => void context.callBackend("record").catch(() => {}));
  await page.getByText("This extension is not installed").waitFor();
  assert.equal(await getNavigationLink(page, "Probe").count(), 0);
});
