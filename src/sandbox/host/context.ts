import type { BackendContext } from "../../sdk/types/backend.ts";
import type { ToolFiles } from "../../sdk/types/files.ts";
import type { Context, Principal, Settings, ToolContext } from "../../sdk/types/plugin_api.ts";
import type { Store } from "../../sdk/types/store.ts";

/** The resources of one call, from the sandbox or `testPlugin`. Each function is called at most once. */
export interface CallScope {
  readonly principal: Principal;
  readonly threadId: string | null;
  getSignal(): AbortSignal;
  openStore(isShared: boolean): Store;
  openFiles(): ToolFiles;
  /** A wrap hook's `next`, from JSON to JSON. */
  next(json: string): Promise<string>;
}

/**
 * Most handlers use neither the signal nor both stores, and creating them costs as much as the rest of a call, so
 * they are created on first use. They are own properties, so that `{ ...context }` keeps them.
 */
class LazyContext implements Context {
  declare readonly signal: AbortSignal;
  declare readonly store: Store;
  declare readonly sharedStore: Store;
  readonly #scope: CallScope;
  #signal?: AbortSignal;
  #store?: Store;
  #sharedStore?: Store;

  static readonly #lazy = Object.entries({
    signal(this: LazyContext) {
      return this.#signal ??= this.#scope.getSignal();
    },
    store(this: LazyContext) {
      return this.#store ??= this.#scope.openStore(false);
    },
    sharedStore(this: LazyContext) {
      return this.#sharedStore ??= this.#scope.openStore(true);
    },
  }).map(([name, get]) => [name, { get, enumerable: true }] as const);

  constructor(readonly principal: Principal, readonly settings: Settings, scope: CallScope) {
    this.#scope = scope;
    for (const [name, descriptor] of LazyContext.#lazy) Object.defineProperty(this, name, descriptor);
  }
}

const NO_SETTINGS: Settings = Object.freeze({});
const NO_ROLES: readonly string[] = Object.freeze([]);

/** Returns a principal with `userId` and no roles or privileges. */
export function createPlainPrincipal(userId: string): Principal {
  return { userId, isAdmin: false, isInternal: false, roles: NO_ROLES };
}

export function createActionContext(scope: CallScope, settings = NO_SETTINGS): Context {
  return new LazyContext(scope.principal, settings, scope);
}

export function createToolContext(scope: CallScope, settings = NO_SETTINGS): ToolContext {
  return Object.assign(createActionContext(scope, settings), {
    threadId: scope.threadId,
    files: scope.openFiles(),
  });
}

export function createBackendContext(scope: CallScope, route: string): BackendContext {
  return Object.assign(createToolContext(scope), { route });
}
