import assert from "node:assert/strict";
import { createBrowserSuite } from "../support/browser.ts";
import { findToolName, getTranscript } from "../support/chat.ts";
import { startGithub } from "../support/github.ts";
import { startModel } from "../support/model.ts";
import { startBulkhead } from "../support/server.ts";
import {
  assertAccessibleInBothThemes,
  getButton,
  getLink,
  MARKUP,
  PHONE,
  sendMessage,
  submitForm,
  waitForFocus,
  waitForText,
} from "../support/workspace.ts";

const TRACKER_SOURCE = `export const install = (host) =>
  host.registerTool({ name: "find_ticket", description: "Finds a ticket.", handler: () => "Ticket 7" });`;

const test = createBrowserSuite(async (resources) => {
  const github = resources.use(startGithub());
  const model = resources.use(startModel());
  const origins = ["https://api.tracker.example"];
  const config = {
    model: model.config,
    connections: {
      ...github.config.connections,
      tracker: { title: "Tracker", origins },
      billing: { title: "Billing", origins: ["https://api.billing.example"], scope: "shared" },
    },
    plugins: [
      ...github.config.plugins,
      { use: "tracker.ts", permissions: { connections: ["tracker"] } },
      { use: "billing.ts", permissions: { connections: ["billing"] } },
    ],
  };
  const files = { "tracker.ts": TRACKER_SOURCE, "billing.ts": "export function install() {}" };
  return { config, github, model, server: resources.use(await startBulkhead({ config, files })) };
});

const getCard = (page, name) => page.getByRole("region", { name, exact: true });

test("the page lists each connection's plugins and origins, and a member cannot edit a shared one", async ({ openTab }) => {
  const page = await openTab({ as: "bob" });
  await getLink(page, "Connections").click();
  await waitForText(getCard(page, "Billing"), "An administrator manages this connection.");
  assert.deepEqual(await getCard(page, "Tracker").locator("dd").allInnerTexts(), [
    "tracker",
    "https://api.tracker.example",
  ]);
  assert.equal(await getCard(page, "Billing").getByRole("button").count(), 0);
  await assertAccessibleInBothThemes(page);
});

test("a link focuses its connection, which is then connected and disconnected on a phone", async ({ openTab }) => {
  const page = await openTab({ as: "admin", path: "/workspace/connections?connect=tracker", ...PHONE });
  await waitForFocus(getButton(page, "Connect Tracker"));
  await page.keyboard.press("Enter");
  await submitForm(page, { "Token or key": " tracker-secret " });
  await getButton(page, "Disconnect Tracker").click();
  await getButton(page.getByRole("dialog"), "Disconnect").click();
  await waitForText(getCard(page, "Tracker"), "Not connected");
  assert.ok(
    await page.locator("main .scroll").evaluate((element) => element.scrollWidth <= element.clientWidth),
  );
});

test("a pasted secret with a line break inside it is refused", async ({ openTab }) => {
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await openTab({ as: "bob", path: "/workspace/connections", permissions });
  await getButton(page, "Connect Tracker").click();
  await page.evaluate(() => navigator.clipboard.writeText("first\nsecond"));
  const input = page.getByLabel("Token or key");
  await input.press("ControlOrMeta+V");
  assert.equal(await input.inputValue(), "");
  assert.match(await input.evaluate(({ validationMessage }) => validationMessage), /line break/);
});

test("a rotated webhook URL is shown and can be copied", async ({ openTab, server }) => {
  const permissions = ["clipboard-read", "clipboard-write"];
  const page = await openTab({ as: "bob", path: "/workspace/connections", permissions });
  const oldUrl = await getCard(page, "Webhooks").locator("code").innerText();
  await getButton(page, "Rotate github-issues · issues").click();
  await getButton(page.getByRole("dialog"), "Rotate").click();
  await page.getByText(oldUrl).waitFor({ state: "detached" });
  await getButton(page, "Copy github-issues · issues").click();
  const [{ url }] = (await server.as("bob").get("/api/webhooks")).body;
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), url);
});

test("a plugin's page offers Connect, and OAuth returns to that page", async ({ openTab, github }) => {
  github.assignedTitles.octocat = [MARKUP];
  const path = "/workspace/extensions/example.github/issues";
  const page = await openTab({ as: "bob", path });
  await getButton(page, "Connect GitHub").click();
  await waitForText(page.frameLocator("main iframe"), MARKUP);
  assert.equal(new URL(page.url()).pathname, path);
  await assertAccessibleInBothThemes(page);
});

test("the chat offers Connect, returns from OAuth, and then offers Retry", async ({ openTab, server, model }) => {
  const calls = [{
    name: await findToolName(server.as("alice"), "list_issues"),
    args: { repository: "acme/app" },
  }];
  model.script({ calls }, "Please connect.");
  const page = await openTab({ as: "alice" });
  await sendMessage(page, "List the issues");
  await getButton(page, "Connect GitHub").click();
  await waitForText(page, "GitHub is connected.");
  model.script({ calls }, (request) => JSON.parse(request.results[0])[0].title);
  await getButton(page.locator(".notice"), "Retry").click();
  await waitForText(getTranscript(page), "An open issue that octocat can see");
  await page.getByText("GitHub is connected.").waitFor({ state: "detached" });
});

test("the chat asks for a secret in place, and then offers Retry", async ({ openTab, model }) => {
  model.script({ calls: [{ name: "find_ticket", args: {} }] }, "Please connect.");
  const page = await openTab({ as: "alice" });
  await sendMessage(page, "Find my ticket");
  await getButton(page, "Connect Tracker").click();
  await submitForm(page, { "Token or key": "tracker-secret" });
  model.script({ calls: [{ name: "find_ticket", args: {} }] }, (request) => `Found ${request.results[0]}`);
  await getButton(page.locator(".notice"), "Retry").click();
  await waitForText(getTranscript(page), /Found .?Ticket 7/);
});

test("an origin that was added after connecting is allowed from the page", async ({ openTab, server, config }) => {
  await server.as("bob").call("PUT", "/api/connections/tracker", { value: "tracker-secret" });
  config.connections.tracker.origins.push("https://files.tracker.example");
  await server.home.configure(config);
  await server.home.run(["reload"]);
  const card = getCard(await openTab({ as: "bob", path: "/workspace/connections" }), "Tracker");
  await waitForText(card.getByRole("alert"), "https://files.tracker.example");
  await getButton(card, "Allow").click();
  await card.getByRole("alert").waitFor({ state: "detached" });
});

test("a failed authorization is explained in the user's language, with a link back", async ({ openTab }) => {
  const page = await openTab({ as: "bob", path: "/api/connections/callback?state=expired", locale: "zh-CN" });
  await waitForText(page.getByRole("alert"), /此授权已超时.*This authorization took too long/s);
  await assertAccessibleInBothThemes(page);
  await getLink(page, "返回 Bulkhead").click();
  await getCard(page, "Tracker").waitFor();
});
