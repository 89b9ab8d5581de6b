import assert from "node:assert/strict";
import { createChatSuite, waitForRunEnd } from "../support/chat.ts";
import { FOREVER } from "../support/model.ts";
import { waitUntil } from "../support/server.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  MARKUP,
  sendMessage,
  waitForText,
} from "../support/workspace.ts";

const test = createChatSuite(["gate"]);

const getDistanceToEnd = (transcript) =>
  transcript.evaluate((view) => view.scrollHeight - view.clientHeight - view.scrollTop);

test("an empty chat is accessible", async ({ page }) => {
  await assertAccessibleInBothThemes(page);
});

test("streamed text continues after a dropped connection and a reload", async ({ model, page, transcript }) => {
  const [first, second] = [Promise.withResolvers(), Promise.withResolvers()];
  model.script({ text: ["One **two**", first.promise, " three", second.promise, " four"] });
  await sendMessage(page, "Count");
  await transcript.locator("strong", { hasText: "two" }).waitFor();
  assert.match(page.url(), /\/workspace\/chats\/(?!new)/);
  await page.evaluate(() => globalThis.stop());
  first.resolve();
  await waitForText(transcript, /^One two three$/);
  await page.reload();
  await waitForText(transcript, /^One two three$/);
  second.resolve();
  await waitForRunEnd(page);
  assert.deepEqual(await transcript.getByRole("article").allInnerTexts(), ["Count", "One two three four"]);
  assert.equal(await page.title(), "Count · Bulkhead");
});

test("Markdown is rendered", async ({ model, page, transcript }) => {
  model.script(
    "# Plan &amp; more\n\n| a | b |\n| - | -: |\n| 1 | 2 |\n\n- [x] done\n\n[link](https://example.com)\n\n```js\ngo();\n```",
  );
  await sendMessage(page, "Plan");
  await getButton(page, "Copy answer").waitFor();
  await transcript.getByRole("heading", { name: "Plan & more" }).waitFor();
  await transcript.getByRole("cell", { name: "2" }).waitFor();
  await assertAccessibleInBothThemes(page);
});

test("HTML in a message, an answer or a title stays text", async ({ model, page, transcript }) => {
  model.script(`${MARKUP}\n\nInline <script>alert(1)</script>`);
  await sendMessage(page, MARKUP);
  await getButton(page, "Copy answer").waitFor();
  await waitForText(transcript, "Inline <script>alert(1)</script>");
  assert.equal(await transcript.getByText(MARKUP).count(), 2);
  assert.equal(await page.locator("h1").innerText(), MARKUP);
  assert.equal(await page.locator("img[src=x], #app script, .transcript img").count(), 0);
});

test("only absolute web URLs become links, and an image is a link that is not loaded", async ({ server, model, page, transcript }) => {
  model.script(
    `[good](https://example.com/?a=1&amp;b=2) [bad](javascript:alert(1)) [near](/api/auth/me) ![chart](${server.url}/chart.png)`,
  );
  await sendMessage(page, "Links");
  await getButton(page, "Copy answer").waitFor();
  assert.deepEqual(await transcript.getByRole("link").evaluateAll((links) => links.map((a) => a.href)), [
    "https://example.com/?a=1&b=2",
    `${server.url}/chart.png`,
  ]);
  assert.equal(await transcript.locator("img").count(), 0);
  await assertAccessibleInBothThemes(page);
});

test("a code block can be copied", async ({ model, page, transcript }) => {
  model.script("```js\nif (a < b) go();\n```");
  await sendMessage(page, "Code");
  await getButton(page, "Copy answer").waitFor();
  await getButton(transcript, "Copy").click();
  await getButton(transcript, "Copied").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "if (a < b) go();");
});

test("deeply nested or heavily padded Markdown is shown as its source", async ({ model, page, transcript }) => {
  const table = `${"|a".repeat(300)}\n${"|-".repeat(300)}\n${"b\n".repeat(300)}`;
  for (const answer of [`${">".repeat(20_000)} deepest`, `${">".repeat(200)} shallower`, table]) {
    model.script(answer);
    await sendMessage(page, "More");
    await transcript.getByRole("article").last().getByText(answer.slice(-8).trim()).waitFor();
    await waitForRunEnd(page);
  }
  assert.ok(await transcript.locator("*").count() < 200);
});

/** Returns the element of the rendered answer. */
async function showAnswer({ model, page, transcript }, text) {
  model.script(text);
  await sendMessage(page, "Show");
  await getButton(page, "Copy answer").waitFor();
  return transcript.locator(".markdown");
}

test("tildes, prices, CJK emphasis, a table's line break and indented code keep their meaning", async (fixtures) => {
  const answer = await showAnswer(
    fixtures,
    [
      "    indented()",
      "Steep 2~3 min at 70~80 °C. It costs $5 or $10, ~~not~~ with setup.py.",
      "**注意：**水温不要太高。请用**“冷泡”**的方法。",
      "| step |\n| - |\n| warm<br>steep |",
    ].join("\n\n"),
  );
  assert.equal(await answer.locator("pre").innerText(), "indented()");
  assert.deepEqual(await answer.locator("p").allInnerTexts(), [
    "Steep 2~3 min at 70~80 °C. It costs $5 or $10, not with setup.py.",
    "注意：水温不要太高。请用“冷泡”的方法。",
  ]);
  assert.deepEqual(await answer.locator("s, strong, a").allInnerTexts(), ["not", "注意：", "“冷泡”"]);
  assert.equal(await answer.locator("td").innerText(), "warm\nsteep");
});

test("each block has the direction of its own script", async (fixtures) => {
  const answer = await showAnswer(fixtures, "انقع الشاي ثلاث دقائق.\n\nSteep it.\n\n- ماء\n- شاي");
  const directions = await answer.locator("p, li").evaluateAll((all) =>
    all.map((node) => getComputedStyle(node).direction)
  );
  assert.deepEqual(directions, ["rtl", "ltr", "rtl", "rtl"]);
});

test("maths is rendered with every delimiter, and an invalid formula is shown as written", async (fixtures) => {
  const answer = await showAnswer(
    fixtures,
    String.raw`Take \(\{x\} \, y\), $a_1$ and \[b^2\] or $$c$$, not \(\oops{d}\).

\[
e
=
\frac{1}{2}
\]`,
  );
  await answer.locator("mfrac").waitFor();
  const formulas = await answer.locator("math").evaluateAll((all) =>
    all.map((node) => [node.textContent.replace(/\s/g, ""), node.getAttribute("display")])
  );
  assert.deepEqual(formulas, [["{x}y", null], ["a1", null], ["b2", "block"], ["c", "block"], [
    "e=12",
    "block",
  ]]);
  assert.equal(await answer.locator("code").innerText(), String.raw`\oops{d}`);
  assert.equal(await answer.getByRole("heading").count(), 0);
  await assertAccessibleInBothThemes(fixtures.page);
});

test("highlighting is loaded for the first code block, and not before", async (fixtures) => {
  const listChunks = () =>
    fixtures.page.evaluate(() =>
      performance.getEntriesByType("resource").flatMap(({ name }) => name.match(/highlight|temml/) ?? [])
    );
  assert.deepEqual(await listChunks(), []);
  const answer = await showAnswer(fixtures, '```python\nreturn "<b>" # why\n```');
  assert.equal(await answer.locator(".hljs-string").innerText(), '"<b>"');
  assert.deepEqual(await listChunks(), ["highlight"]);
  await assertAccessibleInBothThemes(fixtures.page);
});

test("the view follows an answer until the user scrolls up", async ({ model, page, transcript }) => {
  const more = Promise.withResolvers();
  model.script({ text: ["Line\n\n".repeat(60), more.promise, "More\n\n".repeat(20) + "Last", FOREVER] });
  await sendMessage(page, "Go on");
  await waitUntil(async () =>
    await transcript.getByText("Line").count() === 60 && await getDistanceToEnd(transcript) < 2
  );
  await transcript.evaluate((view) => view.scrollTop = 100);
  await getButton(page, "Jump to latest").waitFor();
  more.resolve();
  await waitForText(transcript, "Last");
  assert.equal(await transcript.evaluate((view) => view.scrollTop), 100);
  await getButton(page, "Jump to latest").click();
  await waitUntil(async () => await getDistanceToEnd(transcript) < 2);
});

test("Stop cancels the run and its model request", async ({ model, page, transcript }) => {
  model.script({ text: ["Started", FOREVER] });
  await sendMessage(page, "Go on");
  await waitForText(transcript, "Started");
  await getButton(page, "Stop").click();
  await waitForText(transcript, "Stopped.");
  await waitUntil(() => model.requests[0].abandoned);
});

test("a hidden message reaches the model, and neither it nor reasoning is shown", async ({ model, page, transcript }) => {
  model.script("<think>Private thoughts</think>Briefed");
  await sendMessage(page, "brief me");
  await getButton(page, "Copy answer").waitFor();
  assert.match(JSON.stringify(model.requests[0].body), /backstage/);
  assert.deepEqual(await transcript.getByRole("article").allInnerTexts(), ["brief me", "Briefed"]);
});
