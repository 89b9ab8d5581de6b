/** Attachments, the files of tools, search, export and earlier pages. */
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { createBrowserSuite } from "../support/browser.ts";
import { getTranscript } from "../support/chat.ts";
import { startModel } from "../support/model.ts";
import { startBulkhead, waitUntil } from "../support/server.ts";
import { FILE_TOOLS, listFiles, PNG } from "../support/thread_files.ts";
import { createToolCallReply, runThread } from "../support/threads.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  getComposer,
  getLink,
  MARKUP,
  PHONE,
  sendMessage,
  waitForText,
} from "../support/workspace.ts";

const test = createBrowserSuite(async (resources) => {
  const model = resources.use(startModel());
  return {
    model,
    server: resources.use(await startBulkhead({ config: { model: model.config, plugins: [FILE_TOOLS] } })),
  };
});

const chooseFile = (page, name, content) =>
  page.locator("input[type=file]").setInputFiles({
    name,
    mimeType: "text/plain",
    buffer: Buffer.from(content),
  });
const waitForImage = (image) => waitUntil(() => image.evaluate(({ naturalWidth }) => naturalWidth > 0));

async function readDownload(page, startDownload) {
  const [download] = await Promise.all([page.waitForEvent("download"), startDownload()]);
  return [download.suggestedFilename(), await Deno.readTextFile(await download.path())];
}

test("a chosen file shows its progress, blocks sending until it is stored, and goes with the message", async ({ model, openTab }) => {
  const page = await openTab({ as: "alice", ...PHONE });
  const gate = Promise.withResolvers();
  await page.route("**/files?name=*", (route) => gate.promise.then(() => route.continue()));
  await getComposer(page).fill("What is this?");
  await chooseFile(page, "photo.png", PNG);
  await page.getByRole("progressbar", { name: "Uploading photo.png" }).waitFor();
  assert(await getButton(page, "Send").isDisabled());
  gate.resolve();
  await getButton(page, "Preview photo.png").waitFor();
  await page.reload();
  model.script("A pixel.");
  await getButton(page, "Send").click();
  await waitForText(getTranscript(page), "A pixel.");
  assert.equal(model.requests[0].body.messages.at(-1).content[1].type, "image_url");
  await getButton(page, "Preview photo.png").click();
  await waitForImage(page.getByRole("dialog").getByRole("img", { name: "photo.png" }));
  await assertAccessibleInBothThemes(page);
});

test("dropped and pasted files are attached, and a removed one is deleted", async ({ server, openTab }) => {
  const page = await openTab({ as: "alice" });
  await getComposer(page).evaluate((composer) => {
    const createTransfer = (name) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(["text"], name));
      return transfer;
    };
    composer.dispatchEvent(
      new ClipboardEvent("paste", { bubbles: true, clipboardData: createTransfer("pasted.txt") }),
    );
    return new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame)).then(() =>
      document.body.dispatchEvent(
        new DragEvent("drop", { bubbles: true, dataTransfer: createTransfer("dropped.txt") }),
      )
    );
  });
  for (const name of ["pasted.txt", "dropped.txt"]) await getButton(page, `Preview ${name}`).waitFor();
  await getButton(page, "Remove pasted.txt").click();
  const listPaths = async () =>
    (await listFiles(server.as("alice"), page.url().split("/").at(-1))).map(({ path }) => path).join();
  await waitUntil(async () => await listPaths() === "/uploads/dropped.txt");
});

test("an edit can remove an attachment that the provider refuses", async ({ model, openTab }) => {
  const page = await openTab({ as: "alice" });
  model.script({ status: 403, error: "Flagged." }, "Fine.");
  await chooseFile(page, "photo.png", PNG);
  await getButton(page, "Preview photo.png").waitFor();
  await sendMessage(page, "Look");
  await waitForText(page, "Flagged.");
  await getButton(page, "Edit message").click();
  await getButton(page, "Remove photo.png").click();
  await getButton(page, "Save and send").click();
  await waitForText(getTranscript(page), "Fine.");
  assert.deepEqual(model.requests[1].body.messages, [{ role: "user", content: "Look" }]);
});

test("a failed upload says why and can be repeated", async ({ openTab }) => {
  const page = await openTab({ as: "alice" });
  await page.route("**/files?name=*", (route) => route.abort(), { times: 1 });
  await chooseFile(page, "a.txt", "text");
  await waitForText(page, "Could not reach the server");
  await getButton(page, "Try again").click();
  await getButton(page, "Preview a.txt").waitFor();
});

test("the files of tools and of the agent can be previewed, downloaded and deleted", async ({ model, openTab }) => {
  const page = await openTab({ as: "alice" });
  const chart =
    '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script></svg>';
  model.script(
    createToolCallReply("write_texts", { texts: { "chart.svg": chart } }),
    createToolCallReply("write_file", { file_path: "/报告.html", content: MARKUP }),
    "Both are ready.",
  );
  await sendMessage(page, "Make files");
  await getButton(page, "Preview chart.svg").click();
  await waitForImage(page.getByRole("img", { name: "chart.svg" }));
  await page.keyboard.press("Escape");
  await getButton(page, "Preview 报告.html").click();
  await waitForText(page.getByRole("dialog"), MARKUP);
  assert.deepEqual(await readDownload(page, () => getLink(page, "Download").click()), ["报告.html", MARKUP]);
  await page.keyboard.press("Escape");
  await getButton(page, "Files").click();
  await getButton(page, "Delete chart.svg").click();
  await getButton(page, "Delete").click();
  await waitForText(getTranscript(page), "Deleted");
});

test("search finds a message within dates, and opens the conversation at it", async ({ model, server, openTab }) => {
  model.script("水温不要太高。", "Line\n\n".repeat(100));
  const { threadId } = await runThread(server.as("bob"), "Tea");
  await runThread(server.as("bob"), "More", threadId);
  const page = await openTab({ as: "bob" });
  await getButton(page, "Search chats").click();
  await page.getByRole("searchbox").fill("太高");
  await page.locator("mark", { hasText: "太高" }).waitFor();
  await assertAccessibleInBothThemes(page);
  await page.getByLabel("To", { exact: true }).fill("2020-01-01");
  await waitForText(page, "No conversation matches.");
  await page.getByLabel("To", { exact: true }).fill(new Date().toLocaleDateString("sv"));
  await page.getByRole("dialog").getByRole("link", { name: "Tea" }).click();
  await getButton(page, "Jump to latest").waitFor();
  assert((await getTranscript(page).getByText("水温不要太高。").boundingBox()).y > 0);
});

test("a conversation's menu exports it", async ({ model, server, openTab }) => {
  model.script("Exported answer");
  await runThread(server.as("alice"), "Export me");
  const page = await openTab({ as: "alice" });
  await getButton(page, "Actions for Export me").click();
  const [name, text] = await readDownload(
    page,
    () => page.getByRole("menuitem", { name: "Export as Markdown" }).click(),
  );
  assert.equal(name, "Export me.md");
  assert.match(text, /## Assistant\n\nExported answer/);
});

test("the earlier pages of a thread over 16 MiB are loaded on request", async ({ model, server, openTab }) => {
  model.script("Done");
  const { threadId } = await runThread(server.as("alice"), "Turn 0");
  // Inserted directly, because runs take a minute to produce this much. JSON may end in whitespace.
  const rows = [
    JSON.stringify({ id: "turn-1", type: "human", content: "Turn 1" }) + " ".repeat(16 * 1024 * 1024),
    JSON.stringify({
      summary: { loaded_tools: [] },
      id: "summary",
      type: "human",
      content: "Summary",
      hidden: true,
    }),
    JSON.stringify({ id: "turn-2", type: "human", content: "Turn 2" }),
  ];
  using db = new DatabaseSync(join(server.home.path, "db/bulkhead.sqlite"), { timeout: 10_000 });
  const insert = db.prepare("INSERT INTO thread_messages (thread_id, seq, message) VALUES (?, ?, ?)");
  rows.forEach((json, index) => insert.run(threadId, 2 + index, json));
  const page = await openTab({ as: "alice", path: `/workspace/chats/${threadId}` });
  const userMessages = getTranscript(page).locator(".human > p");
  await getButton(page, "Load earlier messages").click();
  await getButton(page, "Load earlier messages").waitFor({ state: "detached" });
  await waitForText(userMessages, "Turn 0");
  assert.deepEqual(
    await userMessages.allTextContents(),
    Array.from({ length: 3 }, (_, turn) => `Turn ${turn}`),
  );
});
