/** The soak's plugins, and the faults injected into each. All but `stable` are reloaded. */

export const POOL_SIZE = 3;

/** A plugin with a `connection` also has schedules and a webhook. */
export const PLUGINS = {
  // Exceeds the soak's `TIMEOUT_SECONDS`, so that a stuck call is reported as a timeout.
  stable: { guards: true, faults: [], limits: { timeout_seconds: 60 } },
  reloaded: { guards: true, faults: [] },
  // Every tool call and run passes through this one, so its faults are the short ones.
  guard: { guards: true, faults: ["kill"] },
  faulty: {
    guards: false,
    faults: ["kill", "kill", "kill", "spin", "hang", "hog", "freeze"],
    // After a hang, calls wait 1 s and then for a new process, which takes seconds to start under load.
    limits: { timeout_seconds: 6 },
  },
  pooled: { guards: false, faults: ["kill"], connection: "team", limits: { processes: POOL_SIZE } },
  // Its per-user connection forces `isolation: per_user`.
  isolated: { guards: false, faults: ["kill", "kill", "kill"], connection: "personal" },
};

export const SOURCE = Deno.readTextFileSync(new URL("./plugin.js", import.meta.url));
const MANIFEST = JSON.stringify({ schema_version: 1, entry: "mod.js", files: ["mod.js"] });

/** Writes a plugin to its own directory in `home`, and returns its config entry. */
export async function addPlugin(home, name, config = {}) {
  const { guards = false, limits = {}, connection } = PLUGINS[name] ?? {};
  await home.write(`${name}/mod.js`, SOURCE);
  await home.write(`${name}/ui_manifest.json`, MANIFEST);
  const permissions = connection
    ? { agent: ["routes"], connections: [connection], triggers: ["schedules", "webhooks"] }
    : { agent: ["middleware", "routes"] };
  return {
    name,
    use: `./${name}`,
    config: { name, guards, connection, ...config },
    limits: { processes: 1, webhook_requests_per_second: 1000, ...limits },
    permissions,
  };
}
