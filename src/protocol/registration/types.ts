/** What a plugin registered, without its functions: the form that is sent over IPC. */
import type { JsonObject } from "../../lib/json/parse.ts";
import type { FileOperation } from "../../sdk/types/backend.ts";
import type { Hook } from "../../sdk/types/middleware.ts";
import type { SettingsField } from "../../sdk/types/plugin_api.ts";
import type { TriggerScope } from "../../sdk/types/triggers.ts";

export interface ToolInfo {
  name: string;
  description: string;
  inputSchema: JsonObject;
  group: string;
  readOnly: boolean;
  needsApproval: boolean;
  /** The schema of the result's `structuredContent`. */
  outputSchema?: JsonObject;
  /** An MCP server's own name for the tool. */
  localName?: string;
  title?: string;
  /** An MCP server's hints, such as `destructiveHint`. Nothing depends on them. */
  annotations?: Record<string, boolean>;
}

export type FrontendInfo =
  & { module: string; publicFields: string[] }
  & ({ transport: "inline-v1"; code: string } | { transport: "assets-v1"; manifest: string });

export interface ContributionInfo {
  namespace: string;
  title: string;
  description: string;
  titleZh?: string;
  descriptionZh?: string;
  enabled: boolean;
  fields: SettingsField[];
  frontend: FrontendInfo | null;
  actions: string[];
  tools: ToolInfo[];
}

export interface MiddlewareInfo {
  name: string;
  hooks: Hook[];
}

export interface RouteInfo {
  prefix: string;
  operations: FileOperation[];
}

export interface TriggerInfo {
  name: string;
  scope: TriggerScope;
}

export interface ScheduleInfo extends TriggerInfo {
  cron: string;
  timezone: string;
}

/** Which kinds of request an MCP server serves. */
export type McpCapabilities = Record<"tools" | "resources" | "prompts" | "completions", boolean>;

export interface Registration {
  contributions: ContributionInfo[];
  /** From `registerTool`. */
  tools: ToolInfo[];
  middleware: MiddlewareInfo[];
  routes: RouteInfo[];
  /** Set for an MCP server. */
  mcpCapabilities?: McpCapabilities;
  schedules: ScheduleInfo[];
  webhooks: TriggerInfo[];
}

/** Returns the prefix of the names under which the model sees a contribution's tools. */
export function getToolNamePrefix(namespace: string): string {
  return `ext_${namespace.replace(/[^a-z0-9_]/g, "_").slice(0, 20)}_`;
}
