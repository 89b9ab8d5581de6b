/** Fixtures and locators for the browser tests of the chat. */
import { createBrowserSuite } from "./browser.ts";
import { startModel } from "./model.ts";
import { getFixturePath, startBulkhead } from "./server.ts";
import { createDeskEntry, createDeskFiles, getButton, MARKUP, waitForText } from "./workspace.ts";

const PLUGIN_ENTRIES = {
  desk: createDeskEntry("desk", { suffix: MARKUP }),
  gate: { name: "gate", use: getFixturePath("workspace/gate.ts"), permissions: { agent: ["middleware"] } },
};

/** Starts a server with the mock `model`, two agents, and the fixtures in `pluginNames`: "desk" or "gate". */
export const startChatServer = (model, pluginNames) =>
  startBulkhead({
    files: createDeskFiles("desk"),
    config: {
      model: model.config,
      agents: { default: {}, poet: { instructions: "Rhyme." } },
      plugins: pluginNames.map((name) => PLUGIN_ENTRIES[name]),
    },
  });

/** Like `createBrowserSuite`. Each test also receives `page`, with a new chat of Alice's, and its `transcript`. */
export function createChatSuite(pluginNames = []) {
  const test = createBrowserSuite(async (resources) => {
    const model = resources.use(startModel());
    return { model, server: resources.use(await startChatServer(model, pluginNames)) };
  });
  return (title, run) =>
    test(title, async (fixtures) => {
      const page = await fixtures.openTab({
        as: "alice",
        permissions: ["clipboard-read", "clipboard-write"],
      });
      await waitForText(page, "What are we working on?");
      await run({ ...fixtures, page, transcript: getTranscript(page) });
    });
}

export const getTranscript = (page) => page.getByRole("region", { name: "Transcript" });
export const waitForRunEnd = (page) => getButton(page, "Send").waitFor();

/** Returns the name under which the model sees the plugin tool `shortName`. */
export async function findToolName(user, shortName) {
  const { body: tools } = await user.get("/api/tools");
  return tools.find(({ name }) => name.includes(`_${shortName}_`)).name;
}
