import assert from "node:assert/strict";
import {
  createChatSuite,
  findToolName,
  getTranscript,
  startChatServer,
  waitForRunEnd,
} from "../support/chat.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  getComposer,
  MARKUP,
  restartServer,
  sendMessage,
  waitForFocus,
  waitForText,
} from "../support/workspace.ts";

const test = createChatSuite(["desk"]);

const getApproval = (page) => page.getByRole("group", { name: "This tool needs your approval" });
const getPicker = (page) => page.getByRole("dialog", { name: "Run a tool" });

test("a tool call expands to its own result, even if a later call reuses its id", async ({ server, model, page, transcript }) => {
  const name = await findToolName(server.as("alice"), "echo");
  model.script({ calls: [{ name, args: { text: "hi" }, id: "same" }] }, {
    calls: [{ name, args: { text: "" }, id: "same" }],
  }, "All done");
  await sendMessage(page, "Use tools");
  await waitForText(transcript, "All done");
  await transcript.locator("summary", { hasText: "echo" }).first().click();
  await waitForText(transcript, '"said": "hi"');
  assert.deepEqual(await transcript.locator(".tool-status").allInnerTexts(), ["Done", "Failed"]);
  await assertAccessibleInBothThemes(page);
});

test("an approval survives a reload, and approving it runs the tool", async ({ server, model, page, transcript }) => {
  const name = await findToolName(server.as("alice"), "send_mail");
  model.script({ calls: [{ name, args: { to: "first" } }] }, "All done");
  await sendMessage(page, "Use tools");
  const approval = getApproval(page);
  await waitForText(approval, '"to": "first"');
  await page.reload();
  await waitForText(approval, '"to": "first"');
  await assertAccessibleInBothThemes(page);
  await getButton(approval, "Approve").click();
  await waitForText(transcript, "All done");
  assert.deepEqual(await transcript.locator(".tool-status").allInnerTexts(), ["Done"]);
  assert.deepEqual(model.requests.at(-1).results, ['"sent"']);
});

test("denying an approval marks the call as denied and focuses the composer", async ({ server, model, page, transcript }) => {
  const name = await findToolName(server.as("alice"), "send_mail");
  model.script({ calls: [{ name, args: { to: "second" } }] }, "All done");
  await sendMessage(page, "Use tools");
  const approval = getApproval(page);
  await waitForText(approval, '"to": "second"');
  await getButton(approval, "Deny").click();
  await waitForText(transcript, "All done");
  assert.deepEqual(await transcript.locator(".tool-status").allInnerTexts(), ["Denied"]);
  await waitForFocus(getComposer(page));
});

test("a run that waits for approval is joined again after the server restarts", async ({ openTab, model }) => {
  await using server = await startChatServer(model, ["desk"]);
  const page = await openTab({ server, as: "alice" });
  const transcript = getTranscript(page);
  const name = await findToolName(server.as("alice"), "send_mail");
  model.script({ calls: [{ name, args: { to: "later" } }] }, "Sent at last");
  await sendMessage(page, "Mail it");
  await getButton(page, "Approve").waitFor();
  await getComposer(page).fill("Next thought");
  const reconnecting = page.getByText("Connection lost. Reconnecting…");
  await using _restarted = await restartServer(server, () => reconnecting.waitFor());
  await reconnecting.waitFor({ state: "detached" });
  await getButton(page, "Approve").click();
  await waitForText(transcript, "Sent at last");
  await waitForRunEnd(page);
  assert.deepEqual(await transcript.locator(".tool-status").allInnerTexts(), ["Done"]);
  assert.equal(await getComposer(page).inputValue(), "Next thought");
});

test("the tool picker prefills arguments from the schema", async ({ page }) => {
  await sendMessage(page, "/tool echo");
  const picker = getPicker(page);
  await waitForText(picker, `Repeats a text.${MARKUP}`);
  await page.keyboard.press("Enter");
  const args = picker.getByLabel("Arguments");
  assert.deepEqual(JSON.parse(await args.inputValue()), { text: "", times: 1 });
});

test("the tool picker stays open on invalid JSON, and runs the corrected arguments", async ({ page, transcript }) => {
  await sendMessage(page, "/tool echo");
  const picker = getPicker(page);
  await waitForText(picker, `Repeats a text.${MARKUP}`);
  await page.keyboard.press("Enter");
  const args = picker.getByLabel("Arguments");
  await args.fill("{");
  await getButton(picker, "Run tool").click();
  await waitForText(picker.getByRole("alert"), "The arguments must be a JSON object.");
  await assertAccessibleInBothThemes(page);
  await args.fill('{"text": "*a*", "times": 2}');
  await args.press("Control+Enter");
  await waitForText(transcript, '"said": "*a**a*"');
});

test("the tool picker takes arguments from the /tool command, and a tool's error is shown", async ({ page, transcript }) => {
  await sendMessage(page, '/tool echo {"text": ""}');
  const picker = getPicker(page);
  await waitForText(picker, "Repeats a text.");
  await assertAccessibleInBothThemes(page);
  await page.keyboard.press("Enter");
  await getButton(picker, "Run tool").click();
  await waitForText(transcript, "Nothing to repeat.");
});
