import { join } from "node:path";
import type { LogFormat } from "../../lib/log/log.ts";
import type { HostMode } from "../../sdk/types/plugin_api.ts";
import type { Config } from "./load_config.ts";
import { getUrlAddress } from "../policy/addresses.ts";
import type { GatewaySettings } from "../processes/trusted_commands.ts";
import { getIpcSocketPath } from "./paths.ts";

export interface GatewayOptions {
  /** `interactive` may ask on the terminal whether to trust the project. Default: `server`. */
  mode?: HostMode;
  /** Serves on a Unix socket, as the user `local`, with no TCP listener and no web workspace. */
  terminal?: { preApproved: boolean };
  logFormat?: LogFormat;
}

/** Returns `$BULKHEAD_LOG`, or `defaultFormat` if it is not set. */
export function readLogFormat(defaultFormat: LogFormat): LogFormat {
  const format = Deno.env.get("BULKHEAD_LOG") || defaultFormat;
  if (format !== "json" && format !== "text") throw new Error("BULKHEAD_LOG must be json or text");
  return format;
}

export function getGatewaySettings(
  { hostPaths, server, auth, storage, events, limits, models }: Config,
  { mode = "server", terminal, logFormat }: GatewayOptions = {},
): GatewaySettings {
  return {
    mode,
    cwd: Deno.cwd(),
    server,
    terminal: terminal && { ...terminal, socket: join(hostPaths.sockets, "http.sock") },
    auth,
    storage,
    events,
    limits,
    modelAddresses: [...new Set(models.map(({ baseUrl }) => getUrlAddress(baseUrl)))],
    ipcSocket: getIpcSocketPath(hostPaths),
    logFormat: logFormat ?? readLogFormat(Deno.stderr.isTerminal() ? "text" : "json"),
  };
}
