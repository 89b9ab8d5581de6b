import { type Clock, type Timer, waitForDelay } from "../../lib/async/clock.ts";
import { createQueue } from "../../lib/async/queue.ts";
import type { Log } from "../../lib/log/log.ts";
import type { Registration } from "../../protocol/registration/types.ts";
import type { LoadError } from "./plugin_error.ts";
import type { PluginRuntime, RuntimeEvent } from "./plugin_runtime.ts";

/** How long a start, a reload or a new connection waits for the list, so that a responsive server's tools are there. */
const MAX_WAIT_MS = 2000;
const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 15_000;
/** For a server that needs authorization. */
const SLOW_RETRY_MS = 60_000;
/** Finds the users who have connected through a command or another replica. */
const USER_POLL_MS = 2000;
const MAX_PARALLEL_LOADS = 4;

/** What the pools of remote servers share. */
export interface RemoteServices {
  /** Resolves once a session can begin. Never rejects. */
  prepareSessions(): Promise<unknown>;
  isImplicit(connection: string): boolean;
  listConnectedOwners(connection: string): Promise<string[]>;
}

export interface RemoteToolsOptions {
  serverName: string;
  clock: Clock;
  log: Log;
  createRuntime(userId: string | undefined, onEvent: (event: RuntimeEvent) => void): PluginRuntime;
  /** The ids of those who have connected, with `""` for a shared connection's credential. Never rejects. */
  listConnectedOwners(): Promise<string[] | undefined>;
  onTools(userId: string | undefined, registration: Registration): void;
  /** The list that needs no user did not load. */
  onError(error: LoadError): void;
}

const needsConnection = (error: LoadError | undefined) => error?.failure?.kind === "connection_required";

/**
 * Reads a remote server's tools in the background, and retries while it is down. If the server needs authorization,
 * it reads each connected user's own list.
 */
export class RemoteTools {
  readonly #options: RemoteToolsOptions;
  readonly #runtimes = new Set<PluginRuntime>();
  readonly #queueLoad = createQueue(MAX_PARALLEL_LOADS);
  /** By owner, the time of the next attempt. It is `Infinity` while the list loads, and once it has. */
  readonly #attemptTimes = new Map<string, number>();
  #error: LoadError | undefined;
  #retryMs = FIRST_RETRY_MS;
  #retryTimer: Timer | undefined;
  #pollTimer: Timer | undefined;
  #isStopped = false;

  constructor(options: RemoteToolsOptions) {
    this.#options = options;
  }

  /** With `isRequired`, waits for the first attempt, and rejects with its `LoadError` if the server is unusable. */
  async start(isRequired: boolean): Promise<void> {
    const firstAttempt = this.#loadSharedTools();
    await (isRequired ? firstAttempt : this.#waitBriefly(firstAttempt));
    if (!isRequired || !this.#error || needsConnection(this.#error)) return;
    await this.stop();
    throw this.#error;
  }

  /** Reads the list again after `owner` has saved a credential. */
  reloadTools(owner: string): Promise<unknown> {
    return this.#waitBriefly(this.#loadOwnerTools(owner));
  }

  stop(): Promise<unknown> {
    this.#isStopped = true;
    this.#retryTimer?.cancel();
    this.#pollTimer?.cancel();
    return Promise.all([...this.#runtimes].map((runtime) => runtime.stop()));
  }

  #waitBriefly(load: Promise<void>): Promise<void> {
    return Promise.race([load, waitForDelay(this.#options.clock, MAX_WAIT_MS)]);
  }

  async #fetchTools(userId: string | undefined): Promise<LoadError | undefined> {
    if (this.#isStopped) return;
    const { createRuntime, onTools } = this.#options;
    const runtime = createRuntime(userId, (event) => {
      if (event.type === "loaded") onTools(userId, event.registration);
      else if (event.type === "exited") this.#runtimes.delete(runtime);
    });
    this.#runtimes.add(runtime);
    const error = await runtime.start().then(() => undefined, (error: LoadError) => error);
    runtime.stop();
    return error;
  }

  async #loadSharedTools(): Promise<void> {
    const { clock, log, serverName, onError } = this.#options;
    const error = await this.#fetchTools(undefined);
    if (this.#isStopped) return;
    const previous = this.#error;
    this.#error = error;
    this.#retryTimer?.cancel();
    if (!error) return void (previous && log.info("MCP server is available", { plugin: serverName }));
    onError(error);
    const delayMs = needsConnection(error) ? SLOW_RETRY_MS : this.#retryMs;
    this.#retryMs = Math.min(2 * this.#retryMs, MAX_RETRY_MS);
    this.#retryTimer = clock.setTimeout(() => this.#loadSharedTools(), delayMs);
    if (error.message !== previous?.message) {
      if (needsConnection(error)) log.info("MCP server needs authorization", { plugin: serverName });
      else log.warn("MCP server is unavailable, and is retried", { plugin: serverName, ...error.details });
    }
    if (!needsConnection(error) || this.#pollTimer) return;
    this.#pollTimer = clock.setInterval(() => this.#loadConnectedOwners(), USER_POLL_MS);
    await this.#loadConnectedOwners();
  }

  async #loadOwnerTools(owner: string): Promise<void> {
    const { clock, log, serverName } = this.#options;
    this.#attemptTimes.set(owner, Infinity);
    if (owner === "") return await this.#loadSharedTools();
    const error = await this.#fetchTools(owner);
    if (!error || this.#isStopped) return;
    this.#attemptTimes.set(owner, clock.now() + MAX_RETRY_MS);
    log.warn("cannot list a user's tools", { plugin: serverName, user_id: owner, ...error.details });
  }

  async #loadConnectedOwners(): Promise<void> {
    const { clock, listConnectedOwners } = this.#options;
    const owners = await listConnectedOwners();
    if (!owners) return;
    const ownerSet = new Set(owners);
    for (const owner of this.#attemptTimes.keys()) if (!ownerSet.has(owner)) this.#attemptTimes.delete(owner);
    const dueOwners = owners.filter((owner) => (this.#attemptTimes.get(owner) ?? -Infinity) <= clock.now());
    for (const owner of dueOwners) this.#attemptTimes.set(owner, Infinity);
    await Promise.all(dueOwners.map((owner) => this.#queueLoad(() => this.#loadOwnerTools(owner))));
  }
}
