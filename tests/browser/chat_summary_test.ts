import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { getTranscript } from "../support/chat.ts";
import { startLimitedServer } from "../support/context.ts";
import { sendMessage, waitForText } from "../support/workspace.ts";

const test = createBrowserSuite(async (resources) => {
  const options = { settings: { context_tokens: 8000 }, pluginConfig: { middleware: ["seed"] } };
  return { server: resources.use(await startLimitedServer(options)).server };
});

test("the transcript shows every message and the position of the summary, but not its text", async ({ openTab }) => {
  const page = await openTab({ as: "alice" });
  await sendMessage(page, "seed 40 500");
  const transcript = getTranscript(page);
  await waitForText(transcript, /^Done$/);
  await transcript.getByRole("note").waitFor();
  assert.match(await transcript.getByRole("note").innerText(), /messages above were summarized/);
  assert.equal(await transcript.getByRole("article").count(), 42);
  assert.doesNotMatch(await transcript.innerText(), /THE SUMMARY/);
});
