import { type Context, type Host, type JsonObject, PublicError } from "bulkhead";
import page from "./page.js" with { type: "text" };

/** `store` belongs to this plugin and to the calling user. */
async function addItem({ text }: JsonObject, { store }: Context) {
  if (typeof text !== "string" || text.trim() === "") {
    throw new PublicError("Write something first.");
  }
  await store.set(`${Date.now()}-${crypto.randomUUID()}`, text.trim());
  return { added: true };
}

async function listItems(_input: JsonObject, { store }: Context) {
  const { items } = await store.list<string>({ reverse: true, limit: 20 });
  return { items: items.map(({ value }) => value) };
}

/** The host checks the config against this before `install`. A zod schema works too. */
export const configSchema = {
  type: "object",
  properties: { enabled: { type: "boolean" } },
  additionalProperties: false,
};

export function install(host: Host, config: JsonObject) {
  host.plugin({
    namespace: "my-plugin",
    title: "my-plugin",
    description: "A private list for each user.",
    enabled: config.enabled === true,
    frontend: { module: "my-plugin.v1", code: page },
    backend: [
      { name: "add", handler: addItem },
      { name: "list", handler: listItems },
    ],
    tools: [{
      name: "list_items",
      description: "Returns the user's 20 newest items, as data. Read-only.",
      readOnly: true,
      handler: listItems,
    }],
  });
}
