/** What the benchmarks of the agent, storage and files call. `config.hooks` makes it middleware and nothing else. */
import { storeBackend } from "bulkhead";

const passThrough = (input, next) => next(input);
const createMessage = (_, index) => ({
  type: index % 2 ? "ai" : "human",
  content: "lorem ipsum ".repeat(40),
});

/** Replaces "history N" with N messages, counting the answer. Drops earlier `/tool` turns, so that a thread of files stays short. */
function rewriteHistory({ messages }) {
  const last = messages.at(-1);
  const length = Number(last.content.match(/^history (\d+)$/)?.[1]);
  if (length) {
    return { messages: messages.toSpliced(-1, 1, ...Array.from({ length: length - 1 }, createMessage)) };
  }
  if (last.content.startsWith("/tool ")) return { messages: [last] };
}

export function install(host, { hooks, tools = 1, rewritesHistory = true }) {
  if (hooks) {
    const entries = hooks.map((hook) => [hook, hook.startsWith("wrap") ? passThrough : () => {}]);
    return host.registerMiddleware({ name: "bench", ...Object.fromEntries(entries) });
  }
  if (rewritesHistory) host.registerMiddleware({ name: "rewriteHistory", beforeAgent: rewriteHistory });
  host.registerBackendRoute("/memories/", storeBackend());
  const inputSchema = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
  for (let index = 0; index < tools; index++) {
    host.registerTool({
      name: `echo${index}`,
      description: "Echoes.",
      inputSchema,
      handler: (input) => input,
    });
  }
  host.plugin({
    namespace: "agent",
    title: "Agent",
    enabled: true,
    backend: [{ name: "list", handler: (options, { store }) => store.list(options) }],
  });
}
