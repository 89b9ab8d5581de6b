/** The events that are stored. An event never contains arguments, results or secrets. */

export const EVENT_TYPES = [
  "access.denied",
  "action.call",
  "budget.exceeded",
  "client.authorize",
  "client.revoke",
  "config.reload",
  "connection.remove",
  "connection.save",
  "login",
  "logout",
  "model.usage",
  "plugin.disable",
  "plugin.enable",
  "plugin.install",
  "plugin.purge",
  "plugin.remove",
  "plugin.rollback",
  "plugin.upgrade",
  "prompt.get",
  "resource.read",
  "role.grant",
  "role.revoke",
  "schedule.run",
  "schedule.start",
  "secrets.reset",
  "secrets.rotate",
  "token.create",
  "token.revoke",
  "tool.call",
  "tool.change",
  "user.create",
  "user.disable",
  "user.enable",
  "user.invite",
  "user.password",
  "user.remove",
  "webhook.call",
  "webhook.rotate",
] as const;

export type EventType = typeof EVENT_TYPES[number];

/** The interface through which the actor reached Bulkhead. */
export type EventSource = "command" | "http" | "agent" | "mcp" | "schedule" | "webhook";

/** An event as its emitter describes it. */
export interface NewEvent {
  type: EventType;
  /** The user who acted. Absent or empty for the operator's commands, the host itself and unauthenticated requests. */
  userId?: string;
  /** The name of a plugin or an MCP server. */
  plugin?: string;
  /** What was acted on: a tool, an action, a username, a connection or a model. */
  target?: string;
  /** `ok` (default), or an identifier from a fixed set, such as `denied`. It is a label in `/metrics`. */
  outcome?: string;
  /** A short qualifier, such as a role's name or a version. */
  detail?: string;
  via?: EventSource;
  requestId?: string;
}

/** The fields that say who caused an event. */
export type EventActor = Pick<NewEvent, "userId" | "via" | "requestId">;

export const COMMAND_ACTOR: EventActor = { via: "command" };
