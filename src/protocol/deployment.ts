/** Config after the launcher has checked and resolved it: what the gateway is told. */
import type { JsonObject } from "../lib/json/parse.ts";
import type { LogFormat } from "../lib/log/log.ts";
import type { HostMode } from "../sdk/types/plugin_api.ts";
import type { TokenPolicy } from "./access/token_policy.ts";
import type { PluginAccess, RoleRule } from "./access/types.ts";
import type { ConnectionSpec } from "./connections.ts";
import type { Budget } from "./budgets.ts";
import type { Limits } from "./limits.ts";
import type { TriggerGrant } from "./triggers.ts";
import type { McpServerSpec } from "./mcp_server.ts";

export type AgentGrant = "middleware" | "routes" | "replace_tools";

/** `read` and `write` hold real, absolute paths. */
export interface Permissions {
  net: string[];
  read: string[];
  write: string[];
  env: string[];
  /** Names under `connections:`. Each also allows HTTP to its origins. */
  connections: string[];
  /** Readable and executable real paths. Only a `command` server has this key. */
  execute?: string[];
  data: boolean;
  /** Gives `sharedStore` to a plugin with `isolation: per_user`. Any other plugin has it regardless. */
  sharedStore: boolean;
  agent: AgentGrant[];
  triggers: TriggerGrant[];
}

/** A grant that allows a kind of registration. */
export type RegistrationGrant = AgentGrant | TriggerGrant;

export function listRegistrationGrants({ agent, triggers }: Permissions): RegistrationGrant[] {
  return [...agent, ...triggers];
}

/** Where a plugin was found. All but `record` are loose extensions. */
export type Scope = "home" | "extra_paths" | "command_line" | "record" | "project";

export interface PluginSpec {
  /** Identifies this version to the launcher. It changes when the config entry or the files do. */
  id: string;
  /** Unique in a deployment. */
  name: string;
  /** Owns the stored data: a config entry's name, or a loose extension's real path. */
  dataKey: string;
  scope: Scope;
  /** The config entry's `use`, or a loose extension's path. */
  source: string;
  /** `file:line` of the config entry, for messages that say where to change it. */
  configLocation?: string;
  /** Installed in order, all or nothing. */
  entries: { path: string; exportName: string }[];
  /** Why the launcher will not start it. It then counts as a load failure. */
  loadError?: string;
  required: boolean;
  config: JsonObject;
  permissions: Permissions;
  limits: Limits;
  /** `per_user`: each process serves one user. */
  isolation: "shared" | "per_user";
  /** `any_browser` is `sandboxed`, and also runs in a browser that does not enforce `Connection-Allowlist`. */
  ui: "sandboxed" | "any_browser" | "trusted";
  approve: string[];
  /** For a process with no user. `getUserDirectory` derives that of a user's process. */
  dataDir?: string;
  /** Set for an entry of `mcp_servers:`, which has no `entries`. */
  mcpServer?: McpServerSpec;
  /** Values to redact from its errors and output, by variable name. */
  secrets: Record<string, string>;
}

export function canShareStore(
  { isolation, permissions }: Pick<PluginSpec, "isolation" | "permissions">,
): boolean {
  return isolation !== "per_user" || permissions.sharedStore;
}

export interface AgentConfig {
  instructions: string;
  /** `null`: every group. */
  toolGroups: string[] | null;
  maxSteps: number;
  /** A `ModelConfig.key`. Absent only if the config has no model. */
  model?: string;
  access?: RoleRule;
}

/** The `approve` list of one enabled config entry. */
export interface ApprovalList {
  plugin: string;
  /** `file:line` of the config entry. */
  configLocation?: string;
  /** Tool names and patterns. */
  entries: string[];
}

/** A config entry with `enabled: false`, and an item of `GET /api/admin/disabled-extensions`. */
export interface DisabledEntry {
  name: string;
  kind: "plugin" | "mcp_server";
  /** A plugin's `use`. */
  source?: string;
  /** `file:line` of the config entry. */
  location?: string;
}

/** The names by which the config can refer to a tool. */
export interface ToolSummary {
  /** As callers see it. */
  name: string;
  /** As its plugin registered it. */
  localName: string;
  group: string;
  /** Of an MCP server's tool: changes with its description or input schema. */
  descriptionHash?: string;
}

export interface SkillFile {
  /** Relative to the skill's directory. */
  path: string;
  size: number;
  /** `null` if the file is binary or too large. */
  text: string | null;
}

/** An Agent Skill, with a copy of its files. */
export interface Skill {
  name: string;
  /** On one line. */
  description: string;
  files: SkillFile[];
}

/** The part of the config that a reload can change. */
export interface Deployment {
  /** In source order, without disabled entries. */
  plugins: PluginSpec[];
  /** In the order of the config. */
  disabledEntries: DisabledEntry[];
  /** In the order of the config, without their secrets. */
  connections: ConnectionSpec[];
  /** Always has `default`. */
  agents: Record<string, AgentConfig>;
  /** In the order of the config. */
  models: ModelConfig[];
  /** `sandbox.max_processes`: the most sandbox processes of all plugins together. */
  maxProcesses: number;
  /** Sorted by name. */
  skills: Skill[];
  /** In force whether or not their plugins load. */
  approvals: ApprovalList[];
  /** One for each of `plugins`. Not part of a spec, so a change applies at once, to whichever version serves. */
  pluginAccess: PluginAccess[];
  budgets: Budget[];
  /** False if plugins of the config are omitted, so that `approve` and `tool_groups` may name absent tools. */
  isComplete: boolean;
  /** Names of the plugins that were guards at their previous load. */
  previousGuards: string[];
  /** The last known tools of plugins that exist but are not in `plugins`, such as disabled entries. */
  inactiveTools: ToolSummary[];
  /** The tools of the MCP servers in `plugins` at their last successful load, which may precede a restart. */
  previousServerTools: ToolSummary[];
}

export type ProviderName = "openai" | "anthropic" | "google" | "azure" | "deepseek" | "openai-compatible";

export interface ModelConfig {
  /** Its key under `models`, by which agents and requests choose it. `default` for the short form. */
  key: string;
  /** `models.KEY`, or `model` for the short form, for messages that say what to change. */
  configPath: string;
  provider: ProviderName;
  /** The provider's name for the model. */
  name: string;
  baseUrl: string;
  apiKey?: string;
  timeoutSeconds: number;
  maxRetries: number;
  maxOutputTokens?: number;
  /** The size of the context window, for the prompt and the reply together. */
  contextTokens?: number;
  /** Whether attached images are sent to the model. */
  images: boolean;
  /** Request parameters for the provider, as written in the config. */
  options: JsonObject;
  /** For a million tokens of each kind. */
  price?: { input: number; cached: number; output: number };
  access?: RoleRule;
}

export interface OidcConfig {
  issuer: string;
  clientId: string;
  clientSecret?: string;
  rolesClaim?: string;
  adminRole?: string;
  scopes: string[];
  /** Hosts of the provider's endpoints, besides the issuer's own, that the gateway may reach. */
  extraHosts: string[];
}

export interface ServerConfig {
  host: string;
  /** 0 picks a free port. */
  port: number;
  /** With no trailing slash. May have a path prefix. */
  publicUrl?: string;
  corsOrigins: string[];
  /** Addresses or CIDR ranges. */
  trustedProxies: string[];
  /** The bearer token of `/metrics`, which is off without one. */
  metricsToken?: string;
}

export type StorageConfig = { kind: "sqlite"; dir: string } | { kind: "postgres"; url: string };

export interface GatewayConfig {
  mode: HostMode;
  cwd: string;
  server: ServerConfig;
  /** For `chat`: serve on this Unix socket and not on TCP, with every request made by the user `local`. */
  terminal?: { socket: string; preApproved: boolean };
  auth: {
    passwordLogin: boolean;
    oidc?: OidcConfig;
    tokens: TokenPolicy;
    /** Creates the user `admin` while there is no admin, in place of the set-up link. */
    firstAdminPassword?: string;
  };
  storage: StorageConfig;
  events: { retentionDays: number };
  /** `userStorageMb`: the quota of one user's threads and files. */
  limits: { userStorageMb: number };
  /** The `host:port` of each model at the start. The gateway may connect to no other model until a restart. */
  modelAddresses: string[];
  /** Where sandboxes connect. Its directory is private to this start, and the gateway removes it on exit. */
  ipcSocket: string;
  /** `static/`, and the built scripts of `src/web/`. */
  web: { staticDir: string; buildDir: string };
  logFormat: LogFormat;
}

export const MCP_TOOL_GROUP = "mcp";
/** Valid in `tool_groups` even when they are empty. */
export const STANDARD_TOOL_GROUPS = ["extensions", "files", MCP_TOOL_GROUP];
