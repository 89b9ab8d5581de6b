/** For the tests of plugins' browser modules. */
import { getFixturePath, waitUntil } from "./server.ts";
import { getButton, getLink } from "./workspace.ts";

export const createBuiltinEntry = (name, overrides = {}) => ({
  name,
  use: `builtin:${name}`,
  config: { enabled: true },
  ...overrides,
});

/** The config entry of `fixtures/iframes`, which registers one contribution for each of `config.modules`. */
export const createModulesEntry = (config, overrides = {}) => ({
  name: "modules",
  use: getFixturePath("iframes"),
  config,
  ...overrides,
});

/** The code of a module with one page. `fields` and `surface` are source text that overrides its parts. */
export const createModuleCode = (name, { before = "", fields = "", surface = "" } = {}) =>
  `${before}
  const page = { id: "main", slot: "page", title: "${name}", navigation: { label: "${name}" },
    mount: (root) => (root.append("Page of ${name}"), { dispose() {} }), ${surface} };
  export default { apiVersion: 1, module: "${name}", surfaces: [page], ${fields} };`;

export const getPagePath = (name, surface = "main") => `/workspace/extensions/test.${name}/${surface}`;

/** Opens `path` as Alice with a suite's `openTab`, after `initScript`. Uncaught errors of plugins are ignored. */
export const openAliceTab = (openTab, server, path, initScript = undefined) =>
  openTab({ server, as: "alice", path, initScript, ignoreErrors: true });

/** Returns the locator that contains the mounted surface's elements. */
export const getSurface = (page, ui = "sandboxed") =>
  ui === "trusted" ? page.locator(".plugin-surface") : page.frameLocator(".plugin-surface iframe");

export const getNavigationLink = (page, name) => getLink(page.getByRole("navigation"), name);

export async function runAction(page, group, action) {
  await getButton(page, group).click();
  await page.getByRole("menuitem", { name: action, exact: true }).click();
}

/** Returns a function that waits for a console message of the page or its iframes. */
export function watchConsole(page) {
  const lines = [];
  page.on("console", (message) => lines.push(message.text()));
  return (pattern) => waitUntil(() => lines.find((line) => pattern.test(line)), `${pattern} in the console`);
}

/** Waits for the payloads that a fixture's module has sent to its `record` action. */
export const readRecordedValues = (server, name) =>
  waitUntil(async () => {
    const { body } = await server.as("admin").action(`test.${name}`, "received");
    return body.length > 0 && body;
  }, `a call from ${name}`);

/**
 * Resolves to the outcomes of `modules/pry.mjs`. Call it after each load, before a click: an earlier mouse-down would be
 * the user activation for the module's pending `openLink`, whose dialog would then receive the mouse-up.
 */
export const waitForPryAttempts = async (server) => (await readRecordedValues(server, "pry"))[0];
