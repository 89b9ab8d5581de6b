/** Steps that a user takes in the workspace, and the plugin that its tests load. */
import { assertAccessible } from "./browser.ts";
import { getFixturePath, startServer } from "./server.ts";

export const MARKUP = "<img src=x onerror=alert(1)>";
export const PHONE = { viewport: { width: 375, height: 700 } };

/** Copies of the desk fixture for a home, as one file loads only once. */
export const createDeskFiles = (...ids) =>
  Object.fromEntries(
    ids.map((id) => [`${id}.ts`, Deno.readTextFileSync(getFixturePath("workspace/desk.ts"))]),
  );

/** The `plugins:` entry of one of those copies. */
export const createDeskEntry = (id, config = {}, overrides = {}) => ({
  name: id,
  use: `./${id}.ts`,
  config: { id, ...config },
  ...overrides,
});

export const getButton = (scope, name) => scope.getByRole("button", { name, exact: true });
export const getLink = (scope, name) => scope.getByRole("link", { name, exact: true });
export const getComposer = (page) => page.getByRole("textbox", { name: "Message" });
export const waitForText = (scope, text) => scope.getByText(text).first().waitFor();
export const waitForFocus = (locator) => locator.and(locator.page().locator(":focus")).waitFor();

export async function sendMessage(page, text) {
  await getComposer(page).fill(text);
  await getButton(page, "Send").click();
}

/** Fills in fields by their labels, and submits their form with Enter. */
export async function submitForm(scope, fields) {
  for (const [label, value] of Object.entries(fields)) {
    await scope.getByLabel(label, { exact: true }).fill(value);
  }
  await scope.getByLabel(Object.keys(fields)[0], { exact: true }).press("Enter");
}

/** A theme changes only colours, so the other rules run once. */
export async function assertAccessibleInBothThemes(page) {
  for (const theme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme: theme });
    await page.locator(`html[data-theme=${theme}]`).waitFor();
    await assertAccessible(
      page,
      theme === "dark" ? { runOnly: ["color-contrast", "link-in-text-block"] } : {},
    );
  }
}

/** Stops the server, runs `whileStopped`, and serves the same home at the same address. */
export async function restartServer(server, whileStopped) {
  await server.stop();
  await whileStopped();
  return await startServer(server.home, { args: ["serve", "--port", new URL(server.url).port] });
}
