import assert from "node:assert/strict";
import { createChatSuite } from "../support/chat.ts";
import { waitUntil } from "../support/server.ts";
import { getThread } from "../support/threads.ts";
import { getButton, getComposer, getLink, sendMessage, waitForText } from "../support/workspace.ts";

const test = createChatSuite(["gate"]);

test("a message whose request failed is still in the composer after a reload", async ({ page }) => {
  await page.route("**/runs", (route) => route.abort(), { times: 1 });
  await sendMessage(page, "refuse me");
  await waitForText(page.getByRole("alert"), "Could not reach the server");
  await page.reload();
  assert.equal(await getComposer(page).inputValue(), "refuse me");
});

test("a message that middleware rejected returns to the composer", async ({ page }) => {
  await sendMessage(page, "refuse me");
  await waitForText(page.getByRole("alert"), /The run failed\..*gate/);
  assert.equal(await getComposer(page).inputValue(), "refuse me");
});

test("a rejected message returns to the composer after the user has left its chat", async ({ server, page }) => {
  await sendMessage(page, "refuse me");
  await waitForText(page.getByRole("alert"), /The run failed\..*gate/);
  const threadId = page.url().split("/").at(-1);
  await Promise.all([page.waitForResponse("**/runs"), getButton(page, "Send").click()]);
  await getLink(page.getByLabel("Workspace"), "New chat").click();
  await waitUntil(async () => (await getThread(server.as("alice"), threadId)).status === "idle");
  await page.goBack();
  await waitUntil(async () => await getComposer(page).inputValue() === "refuse me");
});

test("a model error is shown, and the stored message leaves the composer", async ({ model, page }) => {
  model.script({ status: 401 });
  await sendMessage(page, "Hello");
  await waitForText(page.getByRole("alert"), /The run failed\..*api_key/);
  assert.equal(await getComposer(page).inputValue(), "");
});

test("a model error is explained in Chinese, above the server's detail", async ({ model, page }) => {
  model.script({ status: 401 });
  await sendMessage(page, "Hello");
  await waitForText(page.getByRole("alert"), "The run failed.");
  await page.evaluate(() => localStorage.setItem("bulkhead.locale", "zh-CN"));
  await page.reload();
  await waitForText(page.getByRole("alert"), /运行失败。 模型提供方拒绝了 API 密钥.*api_key/s);
});

test("a message goes to the selected agent", async ({ model, page, transcript }) => {
  model.script("Heard");
  await page.getByLabel("Agent").selectOption("poet");
  await sendMessage(page, "Hello");
  await waitForText(transcript, "Heard");
  assert.deepEqual(model.requests[0].body.messages.map(({ content }) => content), ["Rhyme.", "Hello"]);
});

test("Enter sends, but not with Shift or during IME composition", async ({ model, page, transcript }) => {
  model.script("Heard");
  await getComposer(page).fill("你好");
  await getComposer(page).dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await getComposer(page).dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("again\n");
  await waitForText(transcript, "Heard");
  assert.equal(model.requests[0].body.messages.at(-1).content, "你好\nagain");
});
