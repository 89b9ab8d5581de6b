import type { PluginAccess } from "../../protocol/access/types.ts";
import type { Budget } from "../../protocol/budgets.ts";
import type { CallOutcome, CallTarget } from "../../protocol/call.ts";
import type {
  AgentConfig,
  ApprovalList,
  DisabledEntry,
  ModelConfig,
  PluginSpec,
  Skill,
} from "../../protocol/deployment.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import type { ContributionInfo, Registration, ToolInfo } from "../../protocol/registration/types.ts";
import type { ServerList } from "./plugin_runtime.ts";
import type { ThreadFiles } from "../files/thread_files.ts";

/** A call of a wrap hook, as seen by the calls inside its `next`. */
export interface EnclosingHook {
  readonly pluginName: string;
  readonly outer: EnclosingHook | undefined;
  isSettled: boolean;
}

/** The principal and request on whose behalf a call runs. */
export interface CallContext {
  principal: Principal;
  requestId: string;
  threadId?: string;
  /** The files of the thread. Set for the calls of a run. */
  files?: ThreadFiles;
  /** All hooks with one `runId` go to the same process. */
  runId?: string;
  /** The innermost wrap hook that waits for this call. Admission uses it to avoid a deadlock. */
  enclosingHook?: EnclosingHook;
  /** Cancels the call: the caller is answered at once, and the handler's signal aborts. */
  signal?: AbortSignal;
  /** Gets the progress notifications of an MCP server. They do not extend the deadline. */
  onProgress?(progress: { progress: number; total?: number; message?: string }): void;
  /** Called when the handler has settled or can no longer run, which after a timeout is later than the outcome. */
  onHandlerEnd?(): void;
}

/** A wrap hook's `next`, from JSON to JSON. The plugin's `next` rejects, with no detail, if this does. */
export type Next = (json: string) => Promise<string>;

export interface Plugin {
  readonly spec: PluginSpec;
  readonly registration: Registration;
  /** By user id, the tools of an MCP server that replace `registration.tools` for that user. */
  readonly userTools?: ReadonlyMap<string, ToolInfo[]>;
  /** How often an MCP server has announced a change of this user's resources or prompts. */
  countListChanges?(list: ServerList, userId: string): number;
  /**
   * The one call path: enabled check, caps, deadline, error masking, metrics and the log of failures. It never
   * rejects. After a reload it reaches the version that replaced this one.
   */
  call(
    target: CallTarget,
    input: Uint8Array | string,
    context: CallContext,
    next?: Next,
  ): Promise<CallOutcome>;
}

export interface Asset {
  bytes: Uint8Array<ArrayBuffer>;
  contentType: string;
}

/** A contribution's browser code, checked and hashed. An inline module is the one file `<revision>.mjs`. */
export interface AssetSnapshot {
  revision: string;
  entry: string;
  files: ReadonlyMap<string, Asset>;
}

export interface LoadedContribution {
  plugin: Plugin;
  info: ContributionInfo;
  snapshot: AssetSnapshot | null;
}

/** Everything loaded, at one moment. Any change makes a new catalog, so its identity is a cache key. */
export interface Catalog {
  /** In source order. */
  plugins: readonly Plugin[];
  /** By namespace, in source order. */
  contributions: ReadonlyMap<string, LoadedContribution>;
  /** The name of the plugin that owns each name passed to `registerTool`. */
  toolOwners: ReadonlyMap<string, string>;
  /** The name of the plugin that owns each prefix passed to `registerBackendRoute`. */
  routeOwners: ReadonlyMap<string, string>;
  /** From the config, including those of plugins that have not loaded. */
  approvals: readonly ApprovalList[];
  disabledEntries: readonly DisabledEntry[];
  pluginAccess: readonly PluginAccess[];
  budgets: readonly Budget[];
  /** Names of guards whose middleware is not in force. While there is one, nothing may run. */
  missingGuards: readonly string[];
  agents: Readonly<Record<string, AgentConfig>>;
  models: readonly ModelConfig[];
  skills: readonly Skill[];
}

/** The part of a catalog that is copied from the deployment. */
export type CatalogConfig = Pick<
  Catalog,
  "agents" | "approvals" | "budgets" | "disabledEntries" | "pluginAccess" | "models" | "skills"
>;

/** Anything that holds the current catalog. */
export interface CatalogSource {
  readonly catalog: Catalog;
  /** Calls `listener` after each change of `catalog`, until the result is disposed of. */
  watchCatalog(listener: () => void): Disposable;
}
