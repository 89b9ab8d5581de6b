/** How runs end, and what survives a reload, another tab or a crash. */
import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { getTranscript, waitForRunEnd } from "../support/chat.ts";
import { createOpenAiChunk, FOREVER, startModel } from "../support/model.ts";
import { startBulkhead, startServer, waitUntil } from "../support/server.ts";
import { createToolCallReply, runThread, TOOLS } from "../support/threads.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  getComposer,
  getLink,
  sendMessage,
  waitForText,
} from "../support/workspace.ts";

const testInBrowser = createBrowserSuite(async (resources) => {
  const model = resources.use(startModel({ max_retries: 1 }));
  const config = {
    models: { fast: model.config, smart: { ...model.config, name: "smart-model" } },
    agents: { default: {}, reader: { tool_groups: [] } },
    plugins: [TOOLS],
  };
  return { model, server: resources.use(await startBulkhead({ config })) };
});
const test = (title, run) =>
  testInBrowser(title, async (fixtures) => {
    const page = await fixtures.openTab({ as: "alice", permissions: ["clipboard-read", "clipboard-write"] });
    await waitForText(page, "What are we working on?");
    await run({ ...fixtures, page, transcript: getTranscript(page) });
  });

const getThreadId = (page) => new URL(page.url()).pathname.split("/").at(-1);
const getSelect = (page, name) => page.getByRole("combobox", { name });
const readTurns = (page) => getTranscript(page).locator("article > :is(p, .markdown)").allInnerTexts();

async function sendAndWait(page, message, expectedText) {
  await sendMessage(page, message);
  await waitForText(getTranscript(page), expectedText);
  await waitForRunEnd(page);
}

async function leaveAndReturn(page) {
  await getLink(page, "New chat").first().click();
  await waitForText(page, "What are we working on?");
  await page.goBack();
}

test("an answer that the provider cut off is marked after a reload, and Retry replaces it", async ({ model, page, transcript }) => {
  model.script({ chunks: [createOpenAiChunk({ content: "The safe dose is 1" })] }, "The safe dose is 10 mg.");
  await sendAndWait(page, "Dose?", "The run failed.");
  await page.reload();
  for (const text of ["The safe dose is 1", "Incomplete", "The run failed."]) {
    await waitForText(transcript, text);
  }
  await assertAccessibleInBothThemes(page);
  await getButton(transcript, "Retry").click();
  await waitForText(transcript, "10 mg");
  await waitForRunEnd(page);
  assert.doesNotMatch(await transcript.innerText(), /Incomplete|failed/);
  assert.deepEqual(await readTurns(page), ["Dose?", "The safe dose is 10 mg."]);
});

test("an output limit, a content filter and an empty answer are each named, also after leaving", async ({ model, page, transcript }) => {
  for (
    const [reply, expected] of [
      [{ text: "One, two", finish: "length" }, "Output limit reached."],
      [{ finish: "content_filter" }, "Blocked by a content filter."],
      ["", "The model returned an empty answer."],
    ]
  ) {
    model.script(reply);
    await sendAndWait(page, "Count", expected);
    await leaveAndReturn(page);
    await waitForText(transcript, expected);
    await getButton(transcript, "Retry").waitFor();
  }
});

test("the wait after a 429 is shown, also after a reload", async ({ model, page, transcript }) => {
  model.script({ status: 429, headers: { "retry-after": "50" } });
  await sendMessage(page, "Hi");
  await waitForText(transcript, "is limiting requests");
  await page.reload();
  await waitForText(transcript, "is limiting requests");
  await getButton(page, "Stop").click();
  await waitForText(transcript, "Stopped.");
});

test("a conversation keeps its agent and model, in another browser and for a retry", async ({ model, page, openTab }) => {
  model.script("First", "Second");
  await getSelect(page, "Agent").selectOption("reader");
  await getSelect(page, "Model").selectOption("smart");
  await sendAndWait(page, "Hi", "First");
  const other = await openTab({ as: "alice", path: new URL(page.url()).pathname });
  await getButton(other, "Retry").click();
  await waitForText(getTranscript(other), "Second");
  assert.equal(await getSelect(other, "Agent").inputValue(), "reader");
  assert.deepEqual(model.requests.map(({ body, tools }) => [body.model, tools]), [["smart-model", []], [
    "smart-model",
    [],
  ]]);
});

test("an agent that was chosen but not yet used is kept after leaving", async ({ model, page }) => {
  model.script("First", "Second");
  await sendAndWait(page, "Hi", "First");
  await getSelect(page, "Agent").selectOption("reader");
  await leaveAndReturn(page);
  await waitForText(getTranscript(page), "First");
  await sendAndWait(page, "Again", "Second");
  assert.deepEqual(model.requests[1].tools, []);
});

testInBrowser("a request that names no agent keeps the thread's", async ({ model, server }) => {
  model.script("First", "Second");
  const { threadId } = await runThread(server.as("alice"), { message: "Hi", agent: "reader" });
  await runThread(server.as("alice"), "Again", threadId);
  assert.deepEqual(model.requests[1].tools, []);
});

test("stopping a running tool says that it may have finished, and one that waited is cancelled", async ({ model, page, transcript }) => {
  model.script({ calls: [{ name: "hang" }, { name: "pay" }] });
  await sendMessage(page, "Work");
  await waitForText(transcript, "Waiting");
  await getButton(page, "Stop").click();
  await waitForText(transcript, "Stopped.");
  assert.deepEqual(await transcript.locator(".tool-status").allInnerTexts(), [
    "May have finished",
    "Cancelled",
  ]);
});

test("a call that starts to wait after the user left is Waiting in the list, and then Denied", async ({ model, page, transcript }) => {
  const gate = Promise.withResolvers();
  model.script({ text: [gate.promise], ...createToolCallReply("pay") }, "Not paid.");
  await sendMessage(page, "Pay the invoice");
  await waitForText(transcript, "Working…");
  await getLink(page, "New chat").first().click();
  gate.resolve();
  await page.getByRole("link", { name: "Pay the invoice Waiting" }).click();
  await transcript.locator(".tool-status", { hasText: "Waiting" }).waitFor();
  await getButton(transcript, "Deny").click();
  await waitForText(transcript, "Not paid.");
  assert.deepEqual(await transcript.locator(".tool-status").allInnerTexts(), ["Denied"]);
  await getLink(page, "Pay the invoice").waitFor();
});

test("a message shows the turn that another client added before it", async ({ model, server, page }) => {
  model.script("A1", "B answer", "A2");
  await sendAndWait(page, "Q1", "A1");
  await runThread(server.as("alice"), "B question", getThreadId(page));
  await sendAndWait(page, "Q2", "A2");
  assert.deepEqual(await readTurns(page), ["Q1", "A1", "B question", "B answer", "Q2", "A2"]);
});

test("a message that is sent again after a lost response runs once", async ({ model, page, transcript }) => {
  model.script("Once", "Twice");
  await page.route("**/runs", async (route) => {
    await route.fetch();
    await route.abort();
  }, { times: 1 });
  await sendMessage(page, "Q");
  await waitForText(page, "Could not reach the server");
  await waitForText(transcript, "Once");
  await Promise.all([page.waitForResponse("**/runs"), getButton(page, "Send").click()]);
  await waitUntil(async () => await getComposer(page).inputValue() === "");
  await waitForRunEnd(page);
  assert.deepEqual([await readTurns(page), await getComposer(page).inputValue(), model.requests.length], [
    ["Q", "Once"],
    "",
    1,
  ]);
});

test("a title that was given during a run survives a reload", async ({ model, page, transcript }) => {
  model.script({ text: ["Thinking", FOREVER] });
  await sendMessage(page, "Old title");
  await waitForText(transcript, "Thinking");
  await getButton(page, "Actions for Old title").click();
  await page.getByRole("menuitem", { name: "Rename" }).click();
  await page.getByLabel("Title", { exact: true }).fill("New title");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "New title" }).waitFor();
  await page.reload();
  await waitForText(transcript, "Thinking");
  assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), "New title");
  await getButton(page, "Stop").click();
});

test("an edit replaces the later turns, which stay reachable as a version", async ({ model, page, transcript }) => {
  model.script("A1", "A2", "Edited answer");
  await sendAndWait(page, "Q1", "A1");
  await sendAndWait(page, "Q2", "A2");
  await getButton(transcript, "Edit message").first().click();
  await page.getByLabel("Edited text").fill("Q1 edited");
  await page.keyboard.press("Enter");
  await waitForText(transcript, "Edited answer");
  await waitForRunEnd(page);
  assert.deepEqual(await readTurns(page), ["Q1 edited", "Edited answer"]);
  await getButton(transcript, "Previous version").click();
  await transcript.getByRole("group", { name: "Version 1 of 2" }).waitFor();
  assert.deepEqual(await readTurns(page), ["Q1", "A1", "Q2", "A2"]);
  await getButton(transcript, "Copy message").last().click();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "Q2");
});

testInBrowser(
  "the text that was read stays after the server is killed, marked incomplete",
  async ({ model, server, openTab }) => {
    await using crashingServer = await startServer(server.home);
    const page = await openTab({ as: "alice", server: crashingServer });
    model.script({ text: ["The safe dose is 1", FOREVER] });
    await sendMessage(page, "Dose?");
    await waitForText(getTranscript(page), "The safe dose is 1");
    await crashingServer.stop("SIGKILL");
    await using _restarted = await startServer(server.home, {
      args: ["serve", "--port", new URL(crashingServer.url).port],
    });
    await waitForText(getTranscript(page), "Incomplete");
    await waitForText(getTranscript(page), "The server stopped during this run.");
    assert.deepEqual(await readTurns(page), ["Dose?", "The safe dose is 1"]);
  },
);
