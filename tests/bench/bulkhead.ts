/** Bulkhead on default settings, with real accounts, logging and limits. */
import { join } from "node:path";
import { createClient, createHome, ROOT, seedUsers, waitUntil } from "../support/server.ts";
import { signalChild } from "../support/signal_child.ts";

const PLUGIN_SOURCE = await Deno.readTextFile(join(ROOT, "tests/bench/plugin/mod.ts"));

/** Options for `createHome` with `pluginCount` copies of the plugin. `limits` apply to all but the first, `bench`. */
export function buildHomeOptions(pluginCount, limits = {}) {
  const names = Array.from({ length: pluginCount }, (_, index) => index === 0 ? "bench" : `bench${index}`);
  const plugins = names.map((name, index) =>
    index === 0 ? { use: `./${name}` } : { use: `./${name}`, config: { namespace: name }, limits }
  );
  return {
    config: { plugins },
    files: Object.fromEntries(names.map((name) => [`${name}/mod.ts`, PLUGIN_SOURCE])),
  };
}

export async function createBenchHome(cleanup, pluginCount, limits = {}) {
  const home = cleanup.use(await createHome(buildHomeOptions(pluginCount, limits)));
  return Object.assign(home, { tokens: await seedUsers(home) });
}

/** Logs to a file, as under a service manager: reading the log in this process would compete for CPU. */
export async function startBenchServer(home, port = 0) {
  const child = new Deno.Command("/bin/sh", {
    args: ["-c", 'exec "$@" 2>"$BULKHEAD_HOME/log"', "sh", ...home.argv(["serve", "--port", String(port)])],
    cwd: home.cwd,
    env: home.env,
    stdout: "piped",
  }).spawn();
  const { value } = await child.stdout.pipeThrough(new TextDecoderStream()).getReader().read();
  if (!value) throw new Error(`bulkhead did not start:\n${await Deno.readTextFile(join(home.path, "log"))}`);
  const [url] = value.match(/http\S+/);
  await waitUntil(async () => (await createClient(url).get("/healthz")).status === 200);
  return {
    url,
    pid: child.pid,
    as: (name) => createClient(url, home.tokens[name]),
    [Symbol.asyncDispose]: () => (signalChild(child), child.status),
  };
}

/**
 * Serves the plugin from the checkout in `directory`, with the environment variables that its `start` task sets.
 * That checkout's own commands create the account `alice`, because its schema may differ.
 */
export async function startCheckout(cleanup, directory) {
  const { tasks } = JSON.parse(await Deno.readTextFile(join(directory, "deno.json")));
  const assignments = [...tasks.start.matchAll(/(?<=^|\s)([A-Z_0-9]+)=(\S+)/g)];
  const env = Object.fromEntries(assignments.map(([, name, value]) => [name, value]));
  const home = cleanup.use(await createHome({ ...buildHomeOptions(1), env, checkout: directory }));
  home.tokens = { alice: await home.addUser("alice") };
  return cleanup.use(await startBenchServer(home));
}
