/** The bodies of `GET /api/plugins` and `GET /api/extensions`. */
import type { Permissions, PluginSpec, RegistrationGrant, Scope } from "../deployment.ts";
import type { Settings } from "../../sdk/types/plugin_api.ts";
import type { Denial, McpServerSpec } from "../mcp_server.ts";

export const VIEWER_HEADER = "x-deerflow-plugin-viewer";

/** A kind of grant, without its hosts, paths or variable names. */
export type AccessKind =
  | "net"
  | "read"
  | "write"
  | "env"
  | "connections"
  | "data"
  | "shared_store"
  | RegistrationGrant;

export function listAccessKinds(permissions: Permissions): AccessKind[] {
  return [
    ...(["net", "read", "write", "env", "connections"] as const).filter((kind) =>
      permissions[kind].length > 0
    ),
    ...permissions.data ? ["data" as const] : [],
    ...permissions.sharedStore ? ["shared_store" as const] : [],
    ...permissions.agent,
    ...permissions.triggers,
  ];
}

/** `Permissions`, with the keys of the config file. */
export type PermissionListing = Omit<Permissions, "sharedStore"> & { shared_store: boolean };

export function toPermissionListing({ sharedStore, ...permissions }: Permissions): PermissionListing {
  return { ...permissions, shared_store: sharedStore };
}

export interface PluginListing {
  namespace: string;
  title: string;
  description: string;
  /** In Chinese, if the plugin has them. */
  title_zh?: string;
  description_zh?: string;
  viewer_id: string;
  module: string | null;
  /** A path without the deployment prefix. */
  entry: string | null;
  transport: "inline-v1" | "assets-v1" | null;
  /** `enabled` and the public fields. */
  settings: Settings;
  backend_actions: string[];
  /** The name of the config entry that registered it. */
  plugin: string;
  ui: PluginSpec["ui"];
  access: AccessKind[];
  /** `null` unless the viewer is an admin. */
  permissions: PermissionListing | null;
}

/**
 * `idle`: it has no process, and the next call starts one. `restarting`: its process exited, and a replacement is
 * pending. `failed`: no version has loaded.
 */
type PluginState = "running" | "idle" | "restarting" | "failed";

export interface ExtensionListing {
  name: string;
  scope: Scope;
  source: string;
  state: PluginState;
  restarts: number;
  /** The reason for the last unexpected exit of its process. */
  last_exit: string | null;
  /** The same as an identifier, such as `memory`, `crashed` or `background_cpu`. */
  last_exit_kind: string | null;
  /** The latest load failure. With a `state` other than `failed`, an older version still serves. */
  error: string | null;
  /** It registered middleware or a route after `install`. */
  needs_reload: boolean;
  access: AccessKind[];
  permissions: PermissionListing;
  ui: PluginSpec["ui"];
  namespaces: string[];
  tools: string[];
  middleware: string[];
  routes: string[];
  /** Only for an entry of `mcp_servers:`. */
  mcp_server?: { kind: McpServerSpec["kind"]; denials: Denial[] };
}
