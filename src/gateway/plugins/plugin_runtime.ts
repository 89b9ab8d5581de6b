import type { PluginSpec } from "../../protocol/deployment.ts";
import type { Registration } from "../../protocol/registration/types.ts";
import type { CallDispatcher } from "./call_dispatcher.ts";
import type { AssetSnapshot } from "./catalog.ts";
import type { InFlightCall } from "./in_flight_call.ts";
import type { ShutdownReason } from "./shutdown_reason.ts";
import type { Denial } from "../../protocol/mcp_server.ts";

export type ServerList = "resources" | "prompts";

/** One process of a plugin, independent of the protocol that it speaks. */
export interface PluginRuntime {
  /** Identifies the process to the launcher, once it is started. */
  readonly instance: number;
  /**
   * `saturated`: its calls wait for each other's computation. `paused`: it is blocked or has an overdue call, and must
   * get no call now. `ended`: the `exited` event is about to follow.
   */
  readonly availability: "available" | "saturated" | "paused" | "ended";
  /** It had a pending timer when it last had no call. */
  readonly holdsTimer: boolean;
  /** No handler is running, and `holdsTimer` is up to date. */
  readonly isQuiescent: boolean;
  /** Resolves after the `loaded` event, or rejects with a `LoadError` once the process has exited. */
  start(): Promise<void>;
  /** Sends the call, whose outcome goes to the dispatcher. */
  call(call: InFlightCall): void;
  /** Drains the calls within the plugin's timeout, and resolves once the process has exited. Idempotent. */
  stop(): Promise<ShutdownReason>;
}

export interface LoadResult {
  registration: Registration;
  /** By namespace. Empty unless `withAssets` is set. */
  snapshots: ReadonlyMap<string, AssetSnapshot>;
}

export type RuntimeEvent =
  /** The listener throws a `LoadError` to reject the process. */
  | { type: "loaded" } & LoadResult
  /** `availability` or `holdsTimer` may have changed. */
  | { type: "statusChanged" }
  /** The process was sent these calls, and will never start them. */
  | { type: "recalled"; calls: InFlightCall[] }
  /** An unvalidated registration after `install`. The listener throws if it is invalid. */
  | { type: "registered"; addition: unknown }
  /** The plugin called `registerMiddleware` without the grant. During `install`, that also fails the load. */
  | { type: "middlewareDenied" }
  /** An MCP server has announced and listed other tools. */
  | { type: "toolsChanged"; registration: Registration }
  /** An MCP server has announced other resources or prompts. */
  | { type: "listChanged"; list: ServerList }
  /** An MCP server has reported an error that its sandbox caused. */
  | { type: "denied"; denial: Denial }
  /** It is unresponsive, has an overdue handler, or exceeds `background_cpu_percent`. Its other calls continue. */
  | { type: "stuck"; reason: ShutdownReason }
  | { type: "exited"; reason: ShutdownReason };

export interface RuntimeOptions {
  spec: PluginSpec;
  /** The only user that the process serves, under `isolation: per_user`. */
  userId: string | undefined;
  dispatcher: CallDispatcher;
  withAssets: boolean;
  /** Called synchronously, in the order of the process's messages. */
  onEvent(event: RuntimeEvent): void;
}
