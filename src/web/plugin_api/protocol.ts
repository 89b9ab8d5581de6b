/** The interface between the page and a plugin's code. All of `plugin_api/` loads in both the page and the iframe. */
import type { ActionContext } from "../../sdk/types/browser_api.ts";
import type { PluginListing } from "../../protocol/http/plugin_listing.ts";

export interface Appearance {
  locale: "en-US" | "zh-CN";
  theme: "light" | "dark";
}

/** The only fields of its plugin's listing that a module receives. */
export type PluginIdentity = Pick<PluginListing, "namespace" | "module" | "settings">;

/** The page's side, bound to one plugin. The arguments are untrusted, so their type is `unknown`. */
export interface Bridge {
  /** `callId` is the module's own name for a call that it may cancel. */
  callBackend(action: unknown, payload: unknown, callId: unknown): Promise<unknown>;
  cancelBackendCall(callId: unknown): Promise<void>;
  openConversation(threadId: unknown, messageId: unknown): Promise<void>;
  openPluginPage(surfaceId: unknown, threadId: unknown): Promise<void>;
  saveDraft(text: unknown): Promise<void>;
  openLink(url: unknown): Promise<void>;
  showMessage(text: unknown): Promise<void>;
}

/** One view of a surface. */
export interface SurfaceRequest {
  surfaceId: string;
  threadId?: string;
  draft: string;
}

export interface PageApi extends Bridge {
  /** `alert`, `confirm` or `prompt` is about to block the iframe until the user answers. */
  suspendWatchdog(): void;
}

/** An iframe inherits no CSS, so it is sent the values of the workspace's custom properties. */
export interface IframeAppearance extends Appearance {
  variables: Record<string, string>;
}

/** The iframe's side. It loads one module for one task: to describe it, show a page or run an action. */
export interface IframeApi {
  ping(): void;
  /** Whether the browser enforces `Connection-Allowlist`. The answer is trustworthy only before `load`. */
  isAllowlistEnforced(): Promise<boolean>;
  load(entryUrl: string, identity: PluginIdentity): Promise<void>;
  describe(): unknown;
  /** Mounts the surface. Called again, it changes only the appearance. */
  showSurface(request: SurfaceRequest, appearance: IframeAppearance): void;
  refresh(): void;
  unmount(): void;
  execute(actionId: string, locale: string, context: ActionContext): Promise<void>;
}

export const MAX_TOAST_LENGTH = 500;
export const MAX_DRAFT_LENGTH = 65_536;
/** The `status` of the error with which `latestVisibleAnswer` rejects during a run: 425 Too Early. */
export const UNFINISHED_ANSWER_STATUS = 425;

export const isThreadId = (value: unknown): value is string =>
  typeof value === "string" && /^[\w-]{1,128}$/.test(value);

export const isSurfaceId = (value: unknown): value is string =>
  typeof value === "string" && /^[a-z][a-z0-9-]{0,63}$/.test(value);
