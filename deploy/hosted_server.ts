/** The server of the hosted entry. The launcher and the gateway share this process; each plugin has its own. */
import { startServer } from "../src/cli/start_server.ts";
import { createGateway } from "../src/gateway/gateway.ts";
import { type Config, loadConfig } from "../src/launcher/config/load_config.ts";
import { getDefaultMaxProcesses } from "../src/launcher/config/process_limit.ts";
import { serveUntilStopped } from "../src/launcher/reload/signals.ts";
import { getErrorMessage } from "../src/lib/errors.ts";
import { removeDirectory } from "../src/lib/fs/directory_lock.ts";
import { MIB } from "../src/lib/units.ts";
import { resolveDeploymentPaths } from "./paths.ts";
import { SECRET_KEY_VARIABLE } from "../src/protocol/secret_key.ts";

/** Deno Deploy sends SIGKILL 5 s after SIGINT. */
const STOP_TIMEOUT_MS = 4000;
/** The memory that Deno Deploy allows. Such a host need not reveal its limit to the process. */
const HOST_MEMORY_BYTES = 512 * MIB;
/** Requests arrive through `relay.ts`. */
const IS_RELAYED = Deno.args.includes("--relayed");
const RELAY_ADDRESS = "127.0.0.1";

/** Refuses a config that would lose data on such a host, or answer none of its requests. */
function assertHostable({ hostPaths, storage, server, plugins, connections }: Config): void {
  if (storage.kind !== "postgres") {
    throw new Error(
      `${hostPaths.configFile}: this host's disk is temporary; set storage.url to a PostgreSQL URL`,
    );
  }
  const statefulPlugin = plugins.find(({ enabled, permissions }) => enabled && permissions.data);
  if (statefulPlugin) {
    throw new Error(
      `${statefulPlugin.configLocation}: "${statefulPlugin.name}" is granted data: true, but this host's disk is temporary; ` +
        "remove the grant or the plugin",
    );
  }
  const storesCredentials = connections.some(({ hasConfiguredValue }) => !hasConfiguredValue) ||
    plugins.some(({ enabled, mcpServer }) => enabled && mcpServer?.kind === "url");
  if (storesCredentials && !Deno.env.get(SECRET_KEY_VARIABLE)) {
    throw new Error(
      `${hostPaths.configFile}: this host's disk is temporary, so the key of stored credentials would be lost; ` +
        `set ${SECRET_KEY_VARIABLE} to the output of "openssl rand -hex 32"`,
    );
  }
  if (!server.publicUrl) {
    throw new Error(
      `${hostPaths.configFile}: set server.public_url; requests for other host names are refused`,
    );
  }
}

async function loadHostedConfig(home: string): Promise<Config> {
  const config = await loadConfig(resolveDeploymentPaths(home));
  assertHostable(config);
  // No plugin can be granted a variable that starts with BULKHEAD_.
  const firstAdminPassword = Deno.env.get("BULKHEAD_ADMIN_PASSWORD") || undefined;
  const trustedProxies = [...config.server.trustedProxies, RELAY_ADDRESS];
  const server = IS_RELAYED
    ? { ...config.server, host: RELAY_ADDRESS, port: 0, trustedProxies }
    : config.server;
  const maxProcesses = config.sandbox.maxProcesses ?? getDefaultMaxProcesses(HOST_MEMORY_BYTES);
  return {
    ...config,
    server,
    sandbox: { ...config.sandbox, maxProcesses },
    auth: { ...config.auth, firstAdminPassword },
  };
}

// The relay never writes to this input, which ends when it dies.
if (IS_RELAYED) new Response(Deno.stdin.readable).text().then(() => Deno.kill(Deno.pid, "SIGTERM"));
const home = await Deno.makeTempDir({ prefix: "bulkhead-home-" });
try {
  await serveUntilStopped(
    await startServer({
      loadConfig: () => loadHostedConfig(home),
      createGateway,
      stopTimeoutMs: STOP_TIMEOUT_MS,
    }),
  );
} catch (error) {
  console.error(getErrorMessage(error));
  Deno.exitCode = 1;
}
await removeDirectory(home);
Deno.exit();
