/** The vocabulary of access decisions, and the config's rules as data. */
import type { Principal } from "../../sdk/types/plugin_api.ts";

/** `access` of an agent or a model. */
export interface RoleRule {
  /** Any one of them suffices. Absent: every user. */
  roles?: string[];
}

/** `tools` and `access` of one plugin or MCP server. A tool is named by its public or local name, or by a pattern. */
export interface PluginAccess extends RoleRule {
  plugin: string;
  /** `file:line` of the config entry. */
  configLocation?: string;
  /** The allow list. Absent: every tool. */
  allowedTools?: string[];
  /** Required in addition to `roles`. Every rule that matches a tool applies to it. */
  toolRules: { tool: string; roles: string[] }[];
}

export type UserActor = Pick<Principal, "isAdmin" | "roles"> & { readonly userId?: string };

/** A schedule or webhook of `plugin`. With `scope: shared` it has no `user`, and may use only that plugin. */
export interface TriggerActor {
  trigger: "schedule" | "webhook";
  plugin: string;
  user?: UserActor;
}

export type Actor = UserActor | TriggerActor;

/** `list` has the same answer as `use`, but its denial is not an event. `manage` changes or inspects a resource. */
export type Operation = "list" | "use" | "manage";

type TriggerScope = "shared" | "per_user";

export type Resource =
  /** A plugin or MCP server: its pages, assets, actions and mounts. */
  | { kind: "plugin"; name: string }
  /** `plugin` is `null` for a built-in tool. */
  | { kind: "tool"; name: string; plugin: string | null; localName?: string }
  | { kind: "agent" | "model"; name: string }
  /** `plugins` are the names of the plugins that are granted the connection. */
  | { kind: "connection"; name: string; scope: TriggerScope; plugins: readonly string[] }
  | { kind: "schedule" | "webhook"; name: string; scope: TriggerScope; plugin: string }
  /** `name` is a route. */
  | { kind: "administration"; name: string };

/** An MCP server's resources, and its prompts, each count as one tool with this local name. */
export const READ_METHODS = { resources: "resources/read", prompts: "prompts/get" } as const;

export type ReadMethod = typeof READ_METHODS[keyof typeof READ_METHODS];

export const toReadResource = (server: string, method: ReadMethod) =>
  ({ kind: "tool", name: `${server}__${method}`, plugin: server, localName: method }) as const;
