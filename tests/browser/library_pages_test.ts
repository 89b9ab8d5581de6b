/** The pages of notes and bookmarks, and how a plugin's page follows the state of its plugin and of the network. */
import assert from "node:assert/strict";
import { assertAccessible, createBrowserSuite } from "../support/browser.ts";
import { createBuiltinEntry, getSurface, runAction } from "../support/iframes.ts";
import { FOREVER, startModel } from "../support/model.ts";
import { startBulkhead, waitUntil } from "../support/server.ts";
import { runThread } from "../support/threads.ts";
import { getButton, getLink, sendMessage, waitForText } from "../support/workspace.ts";

const NOTES = "/workspace/extensions/acme.notes/notes";
const LIBRARY = "/workspace/extensions/community.bookmarks/library";

const test = createBrowserSuite(async (resources) => {
  const model = resources.use(startModel());
  const createConfig = (notes = {}) => ({
    model: model.config,
    plugins: [createBuiltinEntry("bookmarks"), createBuiltinEntry("notes", notes)],
  });
  const server = resources.use(await startBulkhead({ config: createConfig() }));
  const reloadNotes = (entry) =>
    server.home.configure(createConfig(entry)).then(() => server.home.run(["reload"]));
  return { model, server, reloadNotes };
});

const listNotes = async (user) => (await user.action("acme.notes", "list")).body.notes;

test("notes are paged, edited and deleted, and a double click does not confirm", async ({ openTab, server }) => {
  const alice = server.as("alice");
  for (let index = 0; index < 21; index++) {
    await alice.action("acme.notes", "add", { text: `Note ${index}.` });
  }
  const page = await openTab({ as: "alice", path: NOTES });
  const notes = getSurface(page);
  await getButton(notes, "Show older notes").click();
  const oldest = notes.getByRole("listitem").last();
  await getButton(oldest, "Edit").click();
  await oldest.getByRole("textbox").fill("Edited");
  await getButton(oldest, "Save").click();
  await oldest.locator("p", { hasText: "Edited" }).waitFor();
  const newest = notes.getByRole("listitem").first();
  await getButton(newest, "Delete").dblclick();
  assert.equal((await listNotes(alice)).length, 21);
  await getButton(newest, "Delete for good").click();
  await waitForText(notes, "20 of 50 notes");
  assert.deepEqual((await listNotes(alice)).filter((_, index) => index % 19 === 0), ["Edited", "Note 19."]);
  await assertAccessible(page);
});

test("a draft survives a reload, and adding it again after a lost response adds it once", async ({ openTab, server }) => {
  const page = await openTab({ as: "bob", path: NOTES });
  const notes = getSurface(page);
  await page.route("**/actions/add", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await notes.getByRole("textbox").fill("Only once");
  await getButton(notes, "Add").click();
  await waitForText(notes, "could not be reached");
  await page.reload();
  assert.equal(await notes.getByRole("textbox").inputValue(), "Only once");
  await getButton(notes, "Add").click();
  await waitUntil(async () => await notes.getByRole("textbox").inputValue() === "");
  assert.deepEqual(await listNotes(server.as("bob")), ["Only once"]);
});

test("bookmarks are paged and rendered as Markdown, and a double click does not delete one", async ({ openTab, server }) => {
  for (let index = 0; index < 12; index++) {
    const bookmark = {
      thread_id: "t",
      message_id: `m${index}`,
      label: `Label ${index}`,
      text: `**Bold ${index}**`,
    };
    await server.as("alice").action("community.bookmarks", "save", bookmark);
  }
  const page = await openTab({ as: "alice", path: LIBRARY });
  const library = getSurface(page);
  await getButton(library, "Show older bookmarks").click();
  const oldest = library.getByRole("article").nth(11);
  assert.equal(await oldest.locator("strong").innerText(), "Bold 0");
  assert.equal(await getButton(library, "Show older bookmarks").count(), 0);
  await getButton(oldest, "Delete").dblclick();
  await waitForText(library, "12 bookmarks");
  await getButton(oldest, "Delete").click();
  await waitForText(library, "11 bookmarks");
});

test("an open library shows a bookmark that is saved from the sidebar", async ({ openTab, server, model }) => {
  model.script("Fresh answer");
  await runThread(server.as("bob"), "Question");
  const page = await openTab({ as: "bob", path: LIBRARY });
  await waitForText(getSurface(page), "No bookmarks yet");
  await page.getByRole("button", { name: /Question/ }).press("Enter");
  await page.getByRole("menuitem", { name: "Save last answer", exact: true }).click();
  await waitForText(getSurface(page), "Fresh answer");
});

test("saving the last answer during a run saves nothing, and says why", async ({ openTab, server, model }) => {
  const page = await openTab({ as: "admin" });
  model.script("Earlier answer", { text: ["Unfinished", FOREVER] });
  await sendMessage(page, "One");
  await getButton(page, "Copy answer").waitFor();
  await sendMessage(page, "Two");
  await waitForText(page, "Unfinished");
  await runAction(page, "Bookmarks", "Save last answer");
  await waitForText(page, "The answer is not finished yet");
  assert.equal(
    (await server.as("admin").action("community.bookmarks", "search", { query: "" })).body.total,
    0,
  );
  await getButton(page, "Stop").click();
});

test("a page names a lost connection, and recovers by itself", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: LIBRARY });
  const library = getSurface(page);
  await waitForText(library, "No bookmarks yet");
  await page.context().setOffline(true);
  await library.getByRole("searchbox").fill("absent");
  await waitForText(page, "The server cannot be reached");
  await page.context().setOffline(false);
  await waitForText(library, "Nothing matches");
  assert.equal(await page.getByText("The server cannot be reached").count(), 0);
});

test("a page names its plugin's disabling, and returns with its draft", async ({ openTab, reloadNotes }) => {
  const page = await openTab({ as: "admin", path: NOTES });
  const notes = getSurface(page);
  await notes.getByRole("textbox").fill("Kept");
  await reloadNotes({ config: { enabled: false } });
  await getButton(notes, "Add").click();
  await waitForText(page, "Your administrator has disabled this extension");
  await reloadNotes();
  assert.equal(await notes.getByRole("textbox").inputValue(), "Kept");
});

test("the Extensions tab shows current grants, in the user's language", async ({ openTab, reloadNotes }) => {
  const page = await openTab({ as: "admin", locale: "zh-CN" });
  await getLink(page, "我的笔记").waitFor();
  await reloadNotes({ permissions: { net: ["notes.example.com"] } });
  await page.locator("a[href*=capabilities]").click();
  await waitForText(page.getByRole("article", { name: "笔记" }), "notes.example.com");
  await waitForText(page.getByRole("article", { name: "书签" }), "保存值得留下的回答");
});
