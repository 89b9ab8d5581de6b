/**
 * What plugins' tests import as "bulkhead/testing": the real validation and handlers over a store in memory, in
 * the test's own process. Permissions, the memory cap and deadlines are not applied.
 * @module
 */
import { type AcquireLock, createKeyedMutex } from "../lib/async/keyed_mutex.ts";
import type { JsonObject } from "../lib/json/parse.ts";
import { isWithinByteLimit } from "../lib/text/length.ts";
import { KIB } from "../lib/units.ts";
import { type CallFailure, type CallTarget, checkAdmission, getResultLimit } from "../protocol/call.ts";
import type { AgentGrant } from "../protocol/deployment.ts";
import { toActionError, toToolErrorText } from "../protocol/failure_text.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import type { Registration } from "../protocol/registration/types.ts";
import type { RecordStore } from "../protocol/store/records.ts";
import { INTERNAL_PRINCIPAL, TRIGGER_GRANTS, type TriggerGrant } from "../protocol/triggers.ts";
import { createPlainPrincipal } from "../sandbox/host/context.ts";
import { getHandlerKey, type HandlerResult, invokeHandler } from "../sandbox/host/handlers.ts";
import { Installation } from "../sandbox/host/installation.ts";
import { createMemoryFiles } from "../sandbox/host/memory_files.ts";
import { parseConfig } from "../sandbox/host/schemas/config_schema.ts";
import { createMemoryRecordStore } from "../sandbox/host/store/memory_records.ts";
import { createStore } from "../sandbox/host/store/store.ts";
import { createTriggerMethods } from "../sandbox/host/trigger_testing.ts";
import type { ToolResult } from "./types/middleware.ts";
import type { Install, PluginModule, Principal } from "./types/plugin_api.ts";
import type { Store } from "./types/store.ts";
import { type FullToolResult, toToolResult } from "../protocol/tool_content.ts";

/**
 * ```ts
 * import assert from "node:assert/strict";
 * const options: TestOptions = { config: { limit: 5 }, agent: ["routes"] };
 * await testPlugin((_host, config) => assert.equal(config.limit, 5), options);
 * ```
 */
export interface TestOptions<Config = JsonObject> {
  config?: Config;
  /** The config entry's `permissions.agent`. Default: all three. */
  agent?: AgentGrant[];
  /** The config entry's `permissions.triggers`. Default: both. */
  triggers?: TriggerGrant[];
  /** The config entry's `permissions.connections`. Default: every name. */
  connections?: string[];
  /** What `host.getCredential` returns, by connection. Default: the placeholder, which nothing replaces in a test. */
  credentials?: Record<string, string>;
  dataDir?: string;
}

/**
 * What an action's caller would get over HTTP. `cause` is what the handler threw.
 * ```ts
 * import assert from "node:assert/strict";
 * await using plugin = await testPlugin(() => {});
 * const error = await plugin.as("alice").action("missing").catch((error) => error);
 * assert.ok(error instanceof ActionError && error.status === 404);
 * ```
 */
export class ActionError extends Error {
  override name = "ActionError";
  constructor(readonly status: number, detail: string, cause?: unknown) {
    super(detail, { cause });
  }
}

/**
 * ```ts
 * import assert from "node:assert/strict";
 * await using plugin = await testPlugin(() => {});
 * const alice: TestUser = plugin.as("alice");
 * await alice.store.set("drink", "tea");
 * assert.equal(await plugin.as("bob").store.get("drink"), undefined);
 * ```
 */
export interface TestUser {
  /** Resolves to the result, or rejects with an `ActionError`. */
  action<Result = unknown>(name: string, payload?: unknown): Promise<Result>;
  /** `name` is the tool's own, without namespace or hash. */
  tool(name: string, args?: unknown): Promise<ToolResult>;
  /** Runs a `per_user` schedule as this user. Rejects with what the handler threw. */
  schedule(name: string): Promise<void>;
  /** Calls this user's URL of a `per_user` webhook. The default method is POST. */
  webhook(name: string, init?: RequestInit & { query?: string }): Promise<Response>;
  readonly store: Store;
  /** The files of this user's conversation, by path: set those that a tool reads, and get those that it wrote. */
  readonly files: Map<string, Uint8Array>;
}

/**
 * ```ts
 * import assert from "node:assert/strict";
 * await using plugin: TestPlugin = await testPlugin((host) => host.onShutdown(() => {}));
 * assert.deepEqual(plugin.registration.tools, []);
 * ```
 */
export interface TestPlugin extends AsyncDisposable {
  as(userId: string, privileges?: Partial<Omit<Principal, "userId">>): TestUser;
  /** Runs a shared schedule. Rejects with what the handler threw. */
  schedule(name: string): Promise<void>;
  /** Calls a shared webhook, and resolves to the response that its sender would get. The default method is POST. */
  webhook(name: string, init?: RequestInit & { query?: string }): Promise<Response>;
  readonly registration: Registration;
  readonly sharedStore: Store;
}

/**
 * Installs a plugin for a test. `plugin` is its module, including any `configSchema`, or only its `install`.
 * Disposing of the result runs the shutdown callbacks, and throws if one does.
 * ```ts
 * import assert from "node:assert/strict";
 * await using plugin = await testPlugin((host) =>
 *   host.registerTool({ name: "ping", description: "Returns 1.", handler: () => 1 })
 * );
 * assert.deepEqual(await plugin.as("alice").tool("ping"), { content: "1", isError: false });
 * ```
 */
export async function testPlugin<Config = JsonObject>(
  plugin: PluginModule<Config> | Install<Config>,
  options: TestOptions<NoInfer<Config> | JsonObject> = {},
): Promise<TestPlugin> {
  const {
    config = {},
    agent = ["middleware", "routes", "replace_tools"],
    dataDir,
    connections,
    credentials,
  } = options;
  const grants = [...agent, ...options.triggers ?? TRIGGER_GRANTS];
  const installation = new Installation({
    grants,
    connections,
    credentials,
    dataDir,
    cwd: ".",
    mode: "server",
  });
  const module = typeof plugin === "function" ? { install: plugin } : plugin;
  await module.install(
    installation.createHost("mod.ts"),
    await parseConfig(module, config as JsonObject) as Config,
  );
  installation.finish(() => {});
  const scopes = new Map<string, [RecordStore, AcquireLock]>();
  const filesByUser = new Map<string, Map<string, Uint8Array>>();
  const getFiles = (userId: string) => filesByUser.getOrInsert(userId, new Map());
  /** As in a sandbox, each call has its own `Store` over the scope's records. */
  const openStore = (owner: string) =>
    createStore(...scopes.getOrInsertComputed(owner, () => [createMemoryRecordStore(), createKeyedMutex()]));

  async function invokeTarget(
    target: CallTarget,
    input: unknown,
    principal: Principal,
    onContent?: (json: string) => void,
  ): Promise<HandlerResult> {
    const createFailure = (failure: CallFailure) => ({ failure, thrown: undefined });
    const json = JSON.stringify(input);
    const failure = checkAdmission(installation.registration, target, json);
    if (failure) return createFailure(failure);
    const result = await invokeHandler(
      installation.handlers.get(getHandlerKey(target.kind, target.owner, target.name)),
      json,
      {
        principal,
        threadId: null,
        getSignal: () => new AbortController().signal,
        openStore: (shared) => openStore(shared ? "" : principal.userId),
        openFiles: () => createMemoryFiles(getFiles(principal.userId), input),
        next: () => Promise.reject(new Error("Only middleware has a next.")),
      },
    );
    if (typeof result !== "string" && "contentJson" in result) {
      onContent?.(result.contentJson);
      return result.contentJson;
    }
    const limit = getResultLimit(target, DEFAULT_LIMITS);
    if (typeof result !== "string" || isWithinByteLimit(result, limit)) return result;
    return createFailure({ kind: "result_too_large", limitKib: limit / KIB });
  }

  function findTarget(kind: "action" | "tool", name: string): CallTarget | undefined {
    const owners = [...installation.registration.contributions.map(({ namespace }) => namespace), ""];
    const owner = owners.find((each) => installation.handlers.has(getHandlerKey(kind, each, name)));
    return owner === undefined ? undefined : { kind, owner, name };
  }

  return {
    sharedStore: openStore(""),
    ...createTriggerMethods(
      installation,
      "shared",
      (target, input) => invokeTarget(target, input, INTERNAL_PRINCIPAL),
    ),
    get registration() {
      return installation.registration;
    },
    as(userId, privileges) {
      const principal = { ...createPlainPrincipal(userId), ...privileges };
      return {
        store: openStore(userId),
        files: getFiles(userId),
        ...createTriggerMethods(
          installation,
          "per_user",
          (target, input) => invokeTarget(target, input, principal),
        ),
        async action(name, payload = {}) {
          const target = findTarget("action", name);
          if (!target) throw new ActionError(404, "Plugin action is not installed.");
          const result = await invokeTarget(target, payload, principal);
          if (typeof result === "string") return JSON.parse(result);
          throw new ActionError(...toActionError(result.failure), result.thrown);
        },
        async tool(name, args = {}) {
          const target = findTarget("tool", name);
          if (!target) throw new Error(`The plugin has no tool named "${name}".`);
          let content: FullToolResult | undefined;
          const result = await invokeTarget(
            target,
            args,
            createPlainPrincipal(userId),
            (json) => content = toToolResult(JSON.parse(json)),
          );
          if (content) return content;
          if (typeof result === "string") return { content: result, isError: false };
          return { content: toToolErrorText(result.failure), isError: true };
        },
      };
    },
    async [Symbol.asyncDispose]() {
      const errors: unknown[] = [];
      await installation.shutDown(DEFAULT_LIMITS.timeoutSeconds * 1000, (error) => errors.push(error));
      if (errors.length > 0) throw new AggregateError(errors, "A shutdown callback failed.");
    },
  };
}
