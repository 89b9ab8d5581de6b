/** A small plugin: one page, four actions and one read-only tool, with its browser code inline. */
import { type Context, type Host, InvalidInput, PublicError, type StoreOperations } from "bulkhead";

/** `list` returns every note at once, so together they must fit the default cap on a result. */
const MAX_LIST_BYTES = 64 * 1024;
const MAX_REQUEST_IDS = 20;

// The store is already the caller's own, so one fixed key serves every user.
const readNotes = async (store: StoreOperations) => await store.get<string[]>("notes") ?? [];

function parseText(text: unknown): string {
  if (typeof text !== "string" || text.trim() === "") throw new InvalidInput("text must not be blank");
  return text.trim();
}

async function writeNotes(store: StoreOperations, notes: string[]) {
  if (new Blob([JSON.stringify({ notes })]).size > MAX_LIST_BYTES) {
    throw new PublicError("This note does not fit: your notes may take 64 KiB in all.");
  }
  await store.set("notes", notes);
  return { count: notes.length };
}

/** A call that repeats a recent `request_id` adds nothing, so a client can retry after a lost response. */
function addNote({ text, request_id }: Record<string, unknown>, { store, settings }: Context) {
  const note = parseText(text);
  if (request_id !== undefined && (typeof request_id !== "string" || request_id.length > 64)) {
    throw new InvalidInput("request_id must be a string of at most 64 characters");
  }
  // Without the transaction, two calls at once would read the same list and one note would be lost.
  return store.transaction(async (tx) => {
    const notes = await readNotes(tx);
    if (request_id) {
      const requestIds = await tx.get<string[]>("request_ids") ?? [];
      if (requestIds.includes(request_id)) return { count: notes.length };
      await tx.set("request_ids", [...requestIds, request_id].slice(-MAX_REQUEST_IDS));
    }
    if (notes.length >= Number(settings.max_notes)) throw new InvalidInput("max_notes has been reached");
    return await writeNotes(tx, [...notes, note]);
  });
}

/** `previous` is the note that the caller saw at `index`, so a stale page cannot change another one. */
function replaceNote(
  { index, previous }: Record<string, unknown>,
  { store }: Context,
  replacement: string[],
) {
  if (typeof index !== "number" || typeof previous !== "string") {
    throw new InvalidInput("index must be a number, and previous a string");
  }
  return store.transaction(async (tx) => {
    const notes = await readNotes(tx);
    if (notes[index] !== previous) throw new PublicError("This note has changed. List the notes again.");
    return await writeNotes(tx, notes.toSpliced(index, 1, ...replacement));
  });
}

export const configSchema = {
  type: "object",
  properties: {
    enabled: { type: "boolean" },
    max_notes: { type: "integer", minimum: 1, maximum: 500 },
  },
  additionalProperties: false,
};

export async function install(host: Host, config: Record<string, unknown>) {
  host.plugin({
    namespace: "acme.notes",
    title: "Notes",
    description: "Jot things down, or keep an answer. Only you can read your notes.",
    titleZh: "笔记",
    descriptionZh: "随手记录，或保存一条回答。只有你能看到自己的笔记。",
    enabled: config.enabled === true,
    fields: [{
      key: "max_notes",
      title: "Maximum notes",
      kind: "integer",
      default: (config.max_notes ?? 50) as number,
      minimum: 1,
      maximum: 500,
    }],
    frontend: {
      module: "notes.v1",
      code: await Deno.readTextFile(new URL("client.mjs", import.meta.url)),
      publicFields: ["max_notes"],
    },
    backend: [
      { name: "add", handler: addNote },
      { name: "list", handler: async (_payload, { store }) => ({ notes: await readNotes(store) }) },
      {
        name: "edit",
        handler: (payload, context) => replaceNote(payload, context, [parseText(payload.text)]),
      },
      { name: "delete", handler: (payload, context) => replaceNote(payload, context, []) },
    ],
    tools: [{
      name: "count_notes",
      description: "Returns how many notes the user has saved, as {count}. Changes nothing.",
      inputSchema: { type: "object", properties: {}, additionalProperties: false },
      readOnly: true,
      handler: async (_input, { store }) => ({ count: (await readNotes(store)).length }),
    }],
  });
}
