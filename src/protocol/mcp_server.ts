/** What the launcher, the gateway and a sandbox share about an entry of `mcp_servers:`. */
import { join } from "node:path";
import { getPlaceholder } from "./connections.ts";

/**
 * An argument or a variable's value. `data` is a path relative to the process's own data directory, and `connection`
 * stands for that connection's placeholder.
 */
export type ServerValue = string | { data: string } | { connection: string };

interface LocalServer {
  args: ServerValue[];
  env: Record<string, ServerValue>;
}

export interface PackageServer extends LocalServer {
  kind: "package";
  /** `npm:NAME`, with or without `@VERSION`. */
  package: string;
  /** Which of the package's executables to run. */
  bin?: string;
}

export interface CommandServer extends LocalServer {
  kind: "command";
  /** Absolute, but not resolved: a virtual environment's Python finds its packages by this path. */
  command: string;
}

export interface RemoteServer {
  kind: "url";
  url: string;
  /** A secret in a value has been replaced by a placeholder. */
  headers: Record<string, string>;
  /** The entry's `connection`, or the server's implicit one. */
  connection?: string;
}

/** In the gateway's requests to the egress process: the socket's secret, a server's name and any user's id. */
export const REMOTE_GRANT_HEADER = "bulkhead-grant";

export type LocalMcpServer = PackageServer | CommandServer;
export type McpServerSpec = LocalMcpServer | RemoteServer;

/** How one process of a local server starts. It is sent over a pipe, because it may contain secrets. */
export interface ServerLaunch {
  /** The path of the executable, or of the package's entry module. */
  program: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

/** Access that a server tried to use and does not have. */
export interface Denial {
  /** A key of `permissions`, or an access that is never granted, such as `run` or `ffi`. */
  kind: string;
  /** The path, address or program. Empty if the error names none. */
  subject: string;
  /** The config line that grants it, or `null` if none does. */
  grant: string | null;
}

/** The notification by which a `package` server's sandbox reports a permission error. Its parameter is `message`. */
export const DENIED_NOTIFICATION = "notifications/bulkhead/denied";

export function resolveServerValue(value: ServerValue, dataDirectory: string): string {
  if (typeof value === "string") return value;
  return "data" in value ? join(dataDirectory, value.data) : getPlaceholder(value.connection);
}

/** Returns the name in `npm:NAME@VERSION`. */
export function getPackageName(specifier: string): string {
  return /^npm:(@?[^@]+)/.exec(specifier)![1]!;
}

/** A `command` server with more processes, its own included, is stopped. */
export const MAX_SERVER_PROCESSES = 64;
