import assert from "node:assert/strict";
import { createChatSuite } from "../support/chat.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  getLink,
  MARKUP,
  sendMessage,
  submitForm,
  waitForFocus,
  waitForText,
} from "../support/workspace.ts";

const test = createChatSuite(["desk"]);

async function startConversation(page, model, title) {
  model.script("Fine");
  await sendMessage(page, title);
  await getButton(page, "Copy answer").waitFor();
  // The menus include the plugin's actions once its module has loaded.
  await getButton(page, `Desk${MARKUP}`).waitFor();
}

/** Opens the sidebar menu of the conversation `title` with the keyboard, then presses `keys`. */
async function openMenu(page, title, ...keys) {
  await getButton(page, `Actions for ${title}`).press("Enter");
  await waitForFocus(page.getByRole("menuitem", { name: "Rename" }));
  for (const key of keys) await page.keyboard.press(key);
}

test("a plugin's toolbar action runs from the keyboard, and the focus returns to its button", async ({ model, page }) => {
  await startConversation(page, model, "Keys");
  const group = getButton(page, `Desk${MARKUP}`);
  await group.press("Enter");
  await waitForFocus(page.getByRole("menuitem", { name: `Say title${MARKUP}` }));
  await page.keyboard.press("Enter");
  await waitForText(page.getByRole("status"), "Title: Keys");
  await waitForFocus(group);
});

test("a plugin action that throws shows an error toast", async ({ model, page }) => {
  await startConversation(page, model, "Failing");
  await openMenu(page, "Failing", "ArrowUp", "Enter");
  await waitForText(page.getByRole("status"), "The action failed.");
});

test("Escape closes a conversation's menu and focuses its button", async ({ model, page }) => {
  await startConversation(page, model, "Escaping");
  await openMenu(page, "Escaping");
  await assertAccessibleInBothThemes(page);
  await page.keyboard.press("Escape");
  await waitForFocus(getButton(page, "Actions for Escaping"));
});

test("a conversation can be renamed from the keyboard", async ({ model, page }) => {
  await startConversation(page, model, "Original");
  await openMenu(page, "Original", "Enter");
  await waitForText(page, "Rename conversation");
  await assertAccessibleInBothThemes(page);
  await submitForm(page.getByRole("dialog"), { Title: "Renamed" });
  await waitForFocus(getButton(page, "Actions for Renamed"));
});

test("a conversation can be deleted from the keyboard", async ({ model, page }) => {
  await startConversation(page, model, "Obsolete");
  const url = page.url();
  await openMenu(page, "Obsolete", "ArrowDown", "Enter");
  await waitForFocus(getButton(page, "Cancel"));
  await assertAccessibleInBothThemes(page);
  await getButton(page, "Delete").press("Enter");
  await waitForText(page, "What are we working on?");
  assert.equal(await getLink(page, "Obsolete").count(), 0);
  await page.goto(url);
  await waitForText(page, "Conversation not found");
  await assertAccessibleInBothThemes(page);
});
