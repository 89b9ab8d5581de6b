import assert from "node:assert/strict";
import { assertAccessible, createBrowserSuite } from "../support/browser.ts";
import { createBuiltinEntry, getNavigationLink, getSurface, runAction } from "../support/iframes.ts";
import { startModel } from "../support/model.ts";
import { startBulkhead } from "../support/server.ts";
import { runThread } from "../support/threads.ts";
import { getButton, sendMessage } from "../support/workspace.ts";

const LIBRARY = "/workspace/extensions/community.bookmarks/library";
const ANSWER = `Basalt <img src=x> is volcanic. ${"More. ".repeat(200)}The end.`;

async function exerciseBookmarks({ openTab, server, model, ui }) {
  const alice = await openTab({ server, as: "alice" });
  model.script(ANSWER);
  await sendMessage(alice, "What is basalt?");
  await alice.getByText("is volcanic").waitFor();
  await alice.getByRole("button", { name: "Stop" }).waitFor({ state: "hidden" });
  const conversation = alice.url();
  await runAction(alice, "Bookmarks", "Save last answer");
  await alice.getByText("Saved to your bookmarks.").waitFor();

  await getNavigationLink(alice, "My bookmarks").click();
  const library = getSurface(alice, ui);
  const clickButton = (name) => getButton(library, name).click();
  await library.getByRole("heading", { name: "What is basalt?" }).waitFor();
  assert.doesNotMatch(await library.getByRole("article").innerText(), /The end/);
  await clickButton("Show full text");
  await library.getByText(ANSWER).waitFor();
  await clickButton("Rename");
  await library.getByRole("textbox", { name: "Label" }).fill("<i>Rocks</i>");
  await alice.keyboard.press("Enter");
  await library.getByRole("heading", { name: "<i>Rocks</i>" }).waitFor();
  await assertAccessible(alice);
  await library.getByRole("searchbox").fill("granite");
  await library.getByText("Nothing matches").waitFor();
  await library.getByRole("searchbox").fill("ROCKS");
  await clickButton("Open conversation");
  await alice.waitForURL(({ href }) => href.startsWith(`${conversation}#message-`));

  const bob = await openTab({ server, as: "bob", path: LIBRARY });
  await getSurface(bob, ui).getByText("No bookmarks yet").waitFor();
  const [{ name }] = (await server.as("bob").get("/api/tools")).body.filter((tool) =>
    /bookmarks/.test(tool.name)
  );
  for (const [user, total] of [["alice", 1], ["bob", 0]]) {
    model.script({ calls: [{ name, args: { query: "basalt" } }] }, ({ results }) => results[0]);
    assert.equal(JSON.parse((await runThread(server.as(user), "Search")).answer).total, total);
  }

  await alice.goBack();
  await clickButton("Delete");
  await library.getByText("Delete this bookmark for good?").waitFor();
  await clickButton("Delete");
  await library.getByText("No bookmarks yet").waitFor();
}

async function exerciseNotes({ openTab, server, model, ui }) {
  model.script("答案");
  await runThread(server.as("admin"), "问题");
  const page = await openTab({ server, as: "admin", locale: "zh-CN", colorScheme: "dark" });
  async function saveAnswer() {
    await page.getByRole("button", { name: /问题/ }).press("Enter");
    await page.getByRole("menuitem", { name: "将最后一条回答保存为笔记" }).click();
  }
  await saveAnswer();
  await page.getByText("已保存到笔记。").waitFor();
  await getNavigationLink(page, "我的笔记").click();
  const notes = getSurface(page, ui);
  await notes.getByRole("textbox").fill("长".repeat(22_000));
  await getButton(notes, "添加").click();
  await notes.getByRole("alert").getByText("64 KiB").waitFor();
  await notes.getByRole("textbox").fill("<b>第二条</b>");
  await page.keyboard.press("Control+Enter");
  await notes.getByText("已有 2 条，最多 2 条").waitFor();
  await notes.getByRole("alert").getByText("已达到上限").waitFor();
  assert.ok(await getButton(notes, "添加").isDisabled());
  await notes.getByRole("textbox").fill("第三条");
  await Promise.all([page.waitForResponse(/actions\/list/), page.keyboard.press("Control+Enter")]);
  assert.equal(await notes.getByRole("textbox").inputValue(), "第三条");
  assert.deepEqual(await notes.locator("li > p").allInnerTexts(), ["<b>第二条</b>", "答案"]);
  await assertAccessible(page);
  await saveAnswer();
  await page.getByRole("status").getByText("已达到上限").waitFor();
}

async function exerciseChaos({ openTab, server }) {
  const page = await openTab({ server, as: "bob", path: "/workspace/extensions/bulkhead.chaos/lab" });
  const lab = getSurface(page);
  const outcomes = {
    "Read files": /^Denied/,
    "Write a file": /^Denied/,
    "Read the environment": /^Denied/,
    "Start a program": /^Denied/,
    "Use the network": /^Denied/,
    "Read this page": /^Denied/,
    "Throw an error": /502 .*Plugin action failed.*\nThe same process/,
    "Crash": /502 .*\nA fresh process/,
    "Hog memory": /502 .*\nA fresh process/,
    "Spin": /504 .*\nA fresh process/,
    "Hang": /504 .*\nA fresh process/,
  };
  for (const [name, expected] of Object.entries(outcomes)) {
    await lab.getByRole("button", { name }).click();
    assert.match(await lab.getByLabel(name).and(lab.locator(".contained, .allowed")).innerText(), expected);
  }
  await assertAccessible(page);
}

const UI_MODES = ["sandboxed", "trusted"];

const createPluginEntries = (ui) => [
  createBuiltinEntry("bookmarks", { ui }),
  createBuiltinEntry("notes", { ui, config: { enabled: true, max_notes: 2 } }),
  createBuiltinEntry("chaos", {
    enabled: ui === "sandboxed",
    limits: { timeout_seconds: 3, memory_mb: 128 },
  }),
];

const test = createBrowserSuite(async (resources) => {
  const model = resources.use(startModel());
  const servers = {};
  for (const ui of UI_MODES) {
    servers[ui] = resources.use(
      await startBulkhead({ config: { model: model.config, plugins: createPluginEntries(ui) } }),
    );
  }
  return { model, servers };
});

function testInMode(ui, title, run) {
  test(`ui: ${ui}: ${title}`, ({ openTab, model, servers }) =>
    run({ openTab, model, server: servers[ui], ui }));
}

for (const ui of UI_MODES) {
  testInMode(
    ui,
    "a bookmark is saved, found, renamed, opened and deleted by its owner only",
    exerciseBookmarks,
  );
  testInMode(ui, "notes come from a conversation's menu and from the page, up to the limit", exerciseNotes);
}
testInMode("sandboxed", "chaos shows each fault contained", exerciseChaos);
