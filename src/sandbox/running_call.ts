import { MAX_NEXT_CALLS } from "../protocol/limits.ts";
import { INTERNAL_USER_ID } from "../protocol/triggers.ts";
import type { ToolFiles } from "../sdk/types/files.ts";
import type { Principal } from "../sdk/types/plugin_api.ts";
import type { Store } from "../sdk/types/store.ts";
import { CALL_ENDED, type CallHead, SHARED_STORE_DENIED } from "../protocol/ipc/messages.ts";
import { createRemoteRecordStore } from "../protocol/ipc/store_messages.ts";
import { type CallScope, createPlainPrincipal } from "./host/context.ts";
import { createStore } from "./host/store/store.ts";
import { assertCondition } from "../lib/errors.ts";
import type { AcquireLock } from "../lib/async/keyed_mutex.ts";
import type { GatewayRequests } from "./gateway_requests.ts";
import { createRemoteFiles } from "./remote_files.ts";

/** One call, from its frame until its handler settles. */
export class RunningCall implements CallScope {
  readonly principal: Principal;
  readonly threadId: string | null;
  readonly #id: number;
  readonly #requests: GatewayRequests;
  readonly #acquireLock: AcquireLock;
  readonly #hasSharedStore: boolean;
  #controller?: AbortController;
  #nextCalls = 0;
  isSettled = false;

  constructor(
    id: number,
    head: CallHead,
    requests: GatewayRequests,
    acquireLock: AcquireLock,
    hasSharedStore: boolean,
  ) {
    const userId = head[4];
    const rights = head[5];
    this.principal = rights
      ? { userId, isAdmin: rights[0], isInternal: rights[1], roles: rights[2] }
      : createPlainPrincipal(userId);
    this.threadId = head[3];
    this.#id = id;
    this.#requests = requests;
    this.#acquireLock = acquireLock;
    this.#hasSharedStore = hasSharedStore;
  }

  getSignal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  abort(timedOut: boolean): void {
    (this.#controller ??= new AbortController()).abort(
      timedOut
        ? new DOMException("The call passed its deadline.", "TimeoutError")
        : new DOMException("The call was cancelled.", "AbortError"),
    );
  }

  openStore(isSharedStore: boolean): Store {
    const shared = isSharedStore || this.principal.userId === INTERNAL_USER_ID;
    const scope = shared ? "shared" : "user";
    const records = createRemoteRecordStore((operation, message) =>
      this.#requests.requestStore(`${this.#id} ${operation} ${scope}`, message, () => {
        this.#assertRunning();
        assertCondition(!shared || this.#hasSharedStore, SHARED_STORE_DENIED);
      })
    );
    return createStore(
      records,
      (key, options) => this.#acquireLock(`${shared ? "" : this.principal.userId} ${key}`, options),
    );
  }

  openFiles(): ToolFiles {
    return createRemoteFiles((operation, body) => {
      this.#assertRunning();
      return this.#requests.requestFile(`${this.#id} ${operation}`, body);
    });
  }

  async next(json: string): Promise<string> {
    this.#assertRunning();
    if (++this.#nextCalls > MAX_NEXT_CALLS) {
      throw new Error(`A hook may call next at most ${MAX_NEXT_CALLS} times.`);
    }
    return await this.#requests.requestNext(this.#id, json);
  }

  /** The gateway treats a request for a completed call ID as a protocol error, and kills the process. */
  #assertRunning(): void {
    if (this.isSettled) throw new Error(CALL_ENDED);
  }
}
