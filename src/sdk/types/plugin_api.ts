import type { JsonObject } from "../../lib/json/parse.ts";
import type { Backend } from "./backend.ts";
import type { ToolFiles } from "./files.ts";
import type { Middleware } from "./middleware.ts";
import type { Store } from "./store.ts";
import type { Schedule, Webhook } from "./triggers.ts";

/**
 * ```ts
 * const counts: Awaitable<number>[] = [1, Promise.resolve(2)];
 * ```
 */
export type Awaitable<T> = T | Promise<T>;
/**
 * ```ts
 * const values: SettingValue[] = [true, 50, "en"];
 * ```
 */
export type SettingValue = boolean | number | string;
/**
 * ```ts
 * const getMaxNotes = (settings: Settings) => Number(settings.max_notes);
 * ```
 */
export type Settings = Readonly<Record<string, SettingValue>>;

/**
 * The authenticated caller. Tools, middleware and backends get only `userId`; the rest is false or empty.
 * A shared schedule or webhook has `isInternal`, and an empty `userId`.
 * ```ts
 * const canPublish = ({ isAdmin, roles }: Principal) => isAdmin || roles.includes("editor");
 * ```
 */
export interface Principal {
  readonly userId: string;
  readonly isAdmin: boolean;
  readonly isInternal: boolean;
  readonly roles: readonly string[];
}

/**
 * The caller, settings and resources of one call. Valid until the handler settles.
 * ```ts
 * const fetchFeed = ({ settings, signal }: Context) => fetch(String(settings.feed_url), { signal });
 * ```
 */
export interface Context {
  readonly principal: Principal;
  /** The contribution's fields and `enabled`. Empty outside a contribution. */
  readonly settings: Settings;
  /** Aborts at the deadline, or when the caller cancels. */
  readonly signal: AbortSignal;
  /** Durable storage for this plugin and this caller. */
  readonly store: Store;
  /** Durable storage for this plugin, common to all callers. */
  readonly sharedStore: Store;
}

/**
 * ```ts
 * const getThreadSummary = ({ store, threadId }: ToolContext) => store.get(`summary/${threadId}`);
 * ```
 */
export interface ToolContext extends Context {
  /** `null` outside a conversation. */
  readonly threadId: string | null;
  readonly files: ToolFiles;
}

/**
 * A non-secret deployment value.
 * ```ts
 * const field: SettingsField = { key: "max_notes", title: "Maximum notes", kind: "integer", default: 50 };
 * ```
 */
export interface SettingsField {
  key: string;
  title: string;
  kind: "boolean" | "integer" | "string";
  default: SettingValue;
  description?: string;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
}

/**
 * Browser code as one self-contained ES module.
 * ```ts
 * const frontend: BrowserModule = { module: "a", code: 'export default { apiVersion: 1, module: "a" };' };
 * ```
 */
export interface BrowserModule {
  module: string;
  code: string;
  publicFields?: readonly string[];
}

/**
 * Browser code as the files that a manifest under `root` lists.
 * ```ts
 * const frontend: BrowserAssets = { module: "notes.v1", root: "./ui", publicFields: ["max_notes"] };
 * ```
 */
export interface BrowserAssets {
  module: string;
  /** A relative path starts at the directory of the plugin's entry file. */
  root: string | URL;
  /** Relative to `root`. Default: `ui_manifest.json`. */
  manifest?: string;
  publicFields?: readonly string[];
}

/**
 * ```ts
 * const action: BackendAction = { name: "whoami", handler: (_payload, { principal }) => principal.userId };
 * ```
 */
export interface BackendAction {
  name: string;
  handler(payload: Readonly<JsonObject>, context: Context): unknown;
}

/**
 * The part of Standard JSON Schema (zod 4, ArkType and others) that Bulkhead uses.
 * ```ts
 * import { z } from "zod";
 * const schema: StandardJsonSchema<{ city: string }> = z.object({ city: z.string() });
 * ```
 */
export interface StandardJsonSchema<Input = unknown> {
  readonly "~standard": {
    readonly types?: { readonly input: unknown; readonly output: Input };
    readonly jsonSchema: {
      readonly input: (options: { target: "draft-2020-12"; libraryOptions?: JsonObject }) => JsonObject;
    };
  };
}

/**
 * ```ts
 * const schema: InputSchema = { type: "object", properties: { city: { type: "string" } } };
 * ```
 */
export type InputSchema = StandardJsonSchema | JsonObject;
/**
 * ```ts
 * const input: InputOf<StandardJsonSchema<{ city: string }>> = { city: "Oslo" };
 * ```
 */
export type InputOf<Schema> = Schema extends StandardJsonSchema<infer Input> ? Input : JsonObject;

/**
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * import { z } from "zod";
 * const inputSchema = z.object({ value: z.number() });
 * const tool: Tool<typeof inputSchema> = {
 *   name: "double",
 *   description: "Returns twice the value. Changes nothing.",
 *   inputSchema,
 *   handler: ({ value }) => 2 * value,
 * };
 * await using plugin = await testPlugin((host) => host.registerTool(tool));
 * assert.equal((await plugin.as("alice").tool("double", { value: 2 })).content, "4");
 * ```
 */
export interface Tool<Schema = JsonObject> {
  name: string;
  /** Prompt text: say what the tool returns and whether it changes anything. */
  description: string;
  /** Default: a tool with no arguments. */
  inputSchema?: Schema;
  /** The handler returns an object that matches it, alone or as the `structuredContent` of a `ContentResult`. */
  outputSchema?: JsonObject | StandardJsonSchema;
  /** Default: `extensions`. */
  group?: string;
  readOnly?: boolean;
  approval?: "required";
  handler(input: InputOf<Schema>, context: ToolContext): unknown;
}

/**
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const backend = [{ name: "ping", handler: () => "pong" }];
 * const contribution: Contribution = { namespace: "acme.ping", title: "Ping", enabled: true, backend };
 * await using plugin = await testPlugin((host) => host.plugin(contribution));
 * assert.equal(await plugin.as("alice").action("ping"), "pong");
 * ```
 */
export interface Contribution<Schemas extends readonly unknown[] = JsonObject[]> {
  namespace: string;
  title: string;
  description?: string;
  /** Shown in place of `title` and `description` when the workspace is in Chinese. */
  titleZh?: string;
  descriptionZh?: string;
  apiVersion?: 1;
  /** Default: false. */
  enabled?: boolean;
  fields?: readonly SettingsField[];
  frontend?: BrowserModule | BrowserAssets | null;
  backend?: readonly BackendAction[];
  tools?: { [Index in keyof Schemas]: Tool<Schemas[Index]> };
}

/**
 * ```ts
 * const isServer = (mode: HostMode) => mode === "server";
 * ```
 */
export type HostMode = "server" | "interactive" | "headless";

/**
 * What `install` is given.
 * ```ts
 * const install = (host: Host) =>
 *   host.registerTool({ name: "now", description: "The time.", handler: Date.now });
 * ```
 */
export interface Host {
  /** Validates and registers a contribution. Returns true or throws. Only during `install`. */
  plugin<Schemas extends readonly unknown[]>(contribution: Contribution<Schemas>): true;
  /** Adds a tool under its own name. After `install`, it appears in the next model request. */
  registerTool<Schema extends InputSchema = JsonObject>(tool: Tool<Schema>): void;
  /** Needs `permissions.agent: [middleware]`. After `install`, it waits for a reload. */
  registerMiddleware(middleware: Middleware | (new () => Middleware)): void;
  /** Needs `permissions.agent: [routes]`. After `install`, it waits for a reload. */
  registerBackendRoute(prefix: string, backend: Backend): void;
  /** Needs `permissions.triggers: [schedules]`. Only during `install`. */
  registerSchedule(schedule: Schedule): void;
  /** Needs `permissions.triggers: [webhooks]`. Only during `install`. */
  registerWebhook(webhook: Webhook): void;
  /**
   * Returns a placeholder for the credential of a connection in `permissions.connections`. Send it where the service
   * expects its token: the host replaces it with the calling user's, for that connection's origins only.
   */
  getCredential(connection: string): string;
  /** Callbacks run in reverse order when the plugin shuts down gracefully. */
  onShutdown(callback: () => unknown): void;
  readonly cwd: string;
  readonly mode: HostMode;
  readonly hasUi: boolean;
  /** The entry file. */
  readonly path: string;
  /** A private, persistent directory, when `permissions.data` is granted. */
  readonly dataDir: string | undefined;
}

/**
 * ```ts
 * const install: Install<{ url: string }> = (host, { url }) => host.onShutdown(() => console.log(url));
 * ```
 */
export type Install<Config = JsonObject> = (host: Host, config: Config) => unknown;

/**
 * The exports of a plugin's entry file.
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const module: PluginModule = { configSchema: { type: "object", required: ["url"] }, install() {} };
 * await assert.rejects(testPlugin(module), /config.url: is required/);
 * ```
 */
export interface PluginModule<Config = JsonObject> {
  install: Install<Config>;
  /** A Standard Schema (zod, Valibot, ArkType) or a JSON Schema. The config must match it before `install` runs. */
  configSchema?: object;
}
