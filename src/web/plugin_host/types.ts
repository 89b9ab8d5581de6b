import type { ActionContext } from "../../sdk/types/browser_api.ts";
import type { PluginListing } from "../../protocol/http/plugin_listing.ts";
import type { ActionGroup, Description, Surface } from "../plugin_api/description.ts";
import type { Bridge, SurfaceRequest } from "../plugin_api/protocol.ts";
import type { AppState } from "../workspace/state/app.ts";
import type { createDrafts } from "../workspace/state/drafts.ts";
import type { Notices } from "../workspace/state/notices.ts";
import type { Threads } from "../workspace/state/threads.ts";

/** The workspace state that the plugin host uses. */
export type Workspace = AppState & {
  threads: Threads;
  notices: Notices;
  drafts: ReturnType<typeof createDrafts>;
  /** Called when a plugin's request fails in a way that a new listing may explain. */
  checkListings(): void;
};

/** What the workspace shows of a plugin, in the chosen language. */
export interface PluginView {
  listing: PluginListing;
  title: string;
  description: string;
  isLoading: boolean;
  /** Its module did not load. */
  isUnavailable: boolean;
  /** It is unavailable because this browser cannot block its network access. */
  isBrowserUnsupported: boolean;
  icon?: string;
  surfaces: Surface[];
  actions: ActionGroup | null;
}

/** Where a plugin's browser code runs: in sandboxed iframes, or in the page. */
export interface Runner {
  describe(): Promise<Description>;
  /** Rejects if the surface cannot be shown, at first or later. Aborting `signal` unmounts it. */
  mount(request: SurfaceRequest, container: HTMLElement, signal: AbortSignal): Promise<void>;
  execute(actionId: string, context: ActionContext): Promise<void>;
}

export interface RunnerOptions {
  listing: PluginListing;
  workspace: Workspace;
  /** The page's services, which stop when `signal` aborts. An action has no `surfaceId`. */
  bridge(signal: AbortSignal, surfaceId?: string): Bridge;
  /** Dispatches `refresh` when the plugin's data may have changed outside its page. */
  changes: EventTarget;
  /** Aborts on sign-out or account change. */
  signal: AbortSignal;
}
