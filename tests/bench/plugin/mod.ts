const echo = (input) => input;
let writes = 0;

export function install(host, config) {
  host.plugin({
    namespace: config.namespace ?? "bench",
    title: "Bench",
    enabled: true,
    backend: Object.entries({
      echo,
      get: (_, { store }) => store.get("key0"),
      set: (payload, { store }) => store.set(`key${writes++ % 10_000}`, payload),
      spin() {
        while (true);
      },
      crash: () => process.kill(process.pid, "SIGKILL"),
    }).map(([name, handler]) => ({ name, handler })),
  });
  const inputSchema = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
  if (!config.namespace) {
    host.registerTool({ name: "echo", description: "Echoes.", inputSchema, handler: echo });
  }
}
