/** The `Host` that `install` is given, and the registration and handlers that it collects. */
import { assertCondition } from "../../lib/errors.ts";
import { getPlaceholder } from "../../protocol/connections.ts";
import type { PluginSpec, RegistrationGrant } from "../../protocol/deployment.ts";
import {
  EMPTY_REGISTRATION,
  extendRegistration,
  LATE_PER_USER,
} from "../../protocol/registration/registration_rules.ts";
import { getSettings } from "../../protocol/registration/settings.ts";
import type { Registration } from "../../protocol/registration/types.ts";
import type { Host, Tool } from "../../sdk/types/plugin_api.ts";
import { describeContribution, describeTool } from "./describe_registration.ts";
import {
  createActionHandler,
  createFileHandler,
  createHookHandler,
  createToolHandler,
  getHandlerKey,
  type Handler,
} from "./handlers.ts";
import { listFileOperations, listHooks } from "./list_methods.ts";
import { createScheduleHandler, createWebhookHandler, describeTrigger } from "./triggers.ts";

interface HostOptions extends Pick<Host, "cwd" | "mode"> {
  dataDir?: string;
  isolation?: PluginSpec["isolation"];
  grants: readonly RegistrationGrant[];
  /** `permissions.connections`. If it is absent, as in a plugin's own tests, every name is granted. */
  connections?: readonly string[];
  /** For those tests, which have no proxy: what `getCredential` returns in place of a placeholder. */
  credentials?: Record<string, string>;
  /** Called before `registerMiddleware` throws for lack of the grant, since the plugin can catch that error. */
  onMiddlewareDenied?(): void;
}

export class Installation {
  readonly handlers = new Map<string, Handler>();
  readonly #options: HostOptions;
  readonly #shutdownCallbacks: (() => unknown)[] = [];
  #registration = EMPTY_REGISTRATION;
  #assets: Uint8Array[] = [];
  #onLateRegistration?: (addition: Partial<Registration>) => void;

  constructor(options: HostOptions) {
    this.#options = options;
  }

  get registration(): Registration {
    return this.#registration;
  }

  /** Ends `install`, and returns the files of every manifest in order. Later additions go to `onLateRegistration`. */
  finish(onLateRegistration: (addition: Partial<Registration>) => void): Uint8Array[] {
    this.#onLateRegistration = onLateRegistration;
    return this.#assets.splice(0);
  }

  /** Runs the shutdown callbacks in reverse order. One that fails or hangs does not stop the others. */
  async shutDown(timeoutMs: number, onError: (error: unknown) => void): Promise<void> {
    const callbacks = this.#shutdownCallbacks.splice(0).reverse();
    const pendingCallbacks: Promise<unknown>[] = [];
    for (const callback of callbacks) {
      const timeSlice = Promise.withResolvers<void>();
      const timer = setTimeout(timeSlice.resolve, timeoutMs / callbacks.length);
      pendingCallbacks.push(Promise.try(callback).catch(onError).finally(timeSlice.resolve));
      await timeSlice.promise;
      clearTimeout(timer);
    }
    await Promise.all(pendingCallbacks);
  }

  createHost(path: string): Host {
    const { cwd, mode, dataDir, connections, credentials = {} } = this.#options;
    return Object.freeze<Host>({
      cwd,
      mode,
      hasUi: mode === "interactive",
      path,
      dataDir,
      plugin: (contribution) => {
        assertCondition(!this.#onLateRegistration, "host.plugin can be called only during install");
        const { description, assets } = describeContribution(contribution, path);
        const extended = this.#validateAddition({ contributions: [description] });
        const info = extended.contributions.at(-1)!;
        const settings = getSettings(info);
        const tools = (contribution.tools ?? []) as readonly Tool<unknown>[];
        const files = assets?.readFiles() ?? [];
        this.#commitRegistration(extended, {}, [
          ...info.actions.map((name, index): HandlerEntry => [
            getHandlerKey("action", info.namespace, name),
            createActionHandler(contribution.backend![index]!, settings),
          ]),
          ...info.tools.map((tool, index): HandlerEntry => [
            getHandlerKey("tool", info.namespace, tool.name),
            createToolHandler(tools[index]!, tool, settings),
          ]),
        ]);
        this.#assets.push(...files);
        return true;
      },
      registerTool: (tool) => {
        if (warnIfDuplicate("tool", tool?.name, this.#registration.tools.map(({ name }) => name))) return;
        const extended = this.#validateAddition({ tools: [describeTool(tool)] });
        const info = extended.tools.at(-1)!;
        const handler = createToolHandler(tool as Tool<unknown>, info);
        this.#commitRegistration(extended, { tools: [info] }, [[
          getHandlerKey("tool", "", info.name),
          handler,
        ]]);
      },
      registerMiddleware: (instanceOrClass) => {
        this.#assertOpen();
        if (!this.#options.grants.includes("middleware")) this.#options.onMiddlewareDenied?.();
        const middleware = typeof instanceOrClass === "function" ? new instanceOrClass() : instanceOrClass;
        const extended = this.#validateAddition({
          middleware: [{ name: middleware?.name, hooks: listHooks(middleware) }],
        });
        const info = extended.middleware.at(-1)!;
        // Skipping it, as with a tool, would silently disable a guard.
        assertCondition(
          this.#registration.middleware.every(({ name }) => name !== info.name),
          `This plugin already has middleware named "${info.name}"`,
        );
        const entries = info.hooks.map((
          hook,
        ): HandlerEntry => [getHandlerKey("hook", info.name, hook), createHookHandler(middleware, hook)]);
        this.#commitRegistration(extended, { middleware: [info] }, entries);
      },
      registerBackendRoute: (prefix, backend) => {
        if (warnIfDuplicate("route", prefix, this.#registration.routes.map((route) => route.prefix))) return;
        const extended = this.#validateAddition({
          routes: [{ prefix, operations: listFileOperations(backend, prefix) }],
        });
        const info = extended.routes.at(-1)!;
        const entries = info.operations.map((
          name,
        ): HandlerEntry => [getHandlerKey("file", prefix, name), createFileHandler(backend, name, prefix)]);
        this.#commitRegistration(extended, { routes: [info] }, entries);
      },
      registerSchedule: (schedule) => {
        assertCondition(!this.#onLateRegistration, "host.registerSchedule can be called only during install");
        const extended = this.#validateAddition({ schedules: [describeTrigger("schedule", schedule)] });
        const key = getHandlerKey("schedule", "", extended.schedules.at(-1)!.name);
        this.#commitRegistration(extended, {}, [[key, createScheduleHandler(schedule)]]);
      },
      registerWebhook: (webhook) => {
        assertCondition(!this.#onLateRegistration, "host.registerWebhook can be called only during install");
        const extended = this.#validateAddition({ webhooks: [describeTrigger("webhook", webhook)] });
        const { name } = extended.webhooks.at(-1)!;
        const key = getHandlerKey("webhook", "", name);
        this.#commitRegistration(extended, {}, [[key, createWebhookHandler(webhook, name)]]);
      },
      getCredential: (name) => {
        assertCondition(
          connections?.includes(name) ?? true,
          `host.getCredential("${name}") needs permissions: { connections: [${name}] } in the plugin's config entry`,
        );
        return Object.hasOwn(credentials, name) ? credentials[name]! : getPlaceholder(name);
      },
      onShutdown: (callback) => {
        assertCondition(typeof callback === "function", "host.onShutdown needs a function");
        this.#shutdownCallbacks.push(callback);
      },
    });
  }

  #assertOpen(): void {
    assertCondition(!this.#onLateRegistration || this.#options.isolation !== "per_user", LATE_PER_USER);
  }

  #validateAddition(addition: { [Kind in keyof Registration]?: unknown[] }): Registration {
    this.#assertOpen();
    return extendRegistration(this.#registration, addition, this.#options.grants);
  }

  /** Called after everything that can throw, so that a rejected registration changes no state. */
  #commitRegistration(
    extended: Registration,
    addition: Partial<Registration>,
    entries: HandlerEntry[],
  ): void {
    this.#registration = extended;
    for (const [key, handler] of entries) this.handlers.set(key, handler);
    this.#onLateRegistration?.(addition);
  }
}

type HandlerEntry = [key: string, handler: Handler];

function warnIfDuplicate(kind: string, name: string, registeredNames: string[]): boolean {
  if (!registeredNames.includes(name)) return false;
  console.warn(`The ${kind} "${name}" is registered already; the first one stays.`);
  return true;
}
