/** Browser API v1: what a plugin's browser module exports, and what it is given. */
import type { JsonObject } from "../../lib/json/parse.ts";
import type { Message, ThreadSummary } from "./messages.ts";
import type { Settings } from "./plugin_api.ts";

/**
 * Runs one of the plugin's own actions. An error has the server's `detail` as message, and its `status`. Aborting
 * `signal` cancels the request, and rejects with the signal's reason.
 * ```ts
 * const listNotes = (callBackend: CallBackend) => callBackend<{ notes: string[] }>("list");
 * ```
 */
export type CallBackend = <Result = unknown>(
  action: string,
  payload?: JsonObject,
  options?: { signal?: AbortSignal },
) => Promise<Result>;

/**
 * ```ts
 * const openHelp = ({ locale, openLink }: SurfaceContext) => openLink(`https://example.com/${locale}/help`);
 * ```
 */
export interface SurfaceContext {
  readonly namespace: string;
  readonly locale: string;
  /** `enabled` and the public fields. */
  readonly settings: Settings;
  /** Aborts on unmount, before `dispose` is called. */
  readonly signal: AbortSignal;
  readonly callBackend: CallBackend;
  /** The conversation that `openPluginPage` named. It comes from the URL, so it may be anyone's. */
  readonly threadId?: string;
  /** The text that this page last passed to `saveDraft`, in this browser tab and login. */
  readonly draft: string;
  /** Keeps up to 65,536 characters of unsaved input. */
  saveDraft(text: string): void;
  /** Replaces the content of `container` with `text`, rendered like an answer. */
  renderMarkdown(container: HTMLElement, text: string): Promise<void>;
  /** Rejects, and stays on the page, if the conversation is missing or someone else's. */
  openConversation(threadId: string, messageId?: string): Promise<void>;
  /** Asks the user whether to open an http, https or mailto URL. */
  openLink(url: string): Promise<void>;
}

/**
 * ```ts
 * const mount: PageSurface["mount"] = (root) => {
 *   root.textContent = "Hello";
 *   return { dispose: () => root.replaceChildren() };
 * };
 * const page: PageSurface = { id: "main", slot: "page", title: "Hello", mount };
 * ```
 */
export interface PageSurface {
  id: string;
  slot: "page";
  title: string;
  navigation?: { label: string; labelZh?: string; icon?: string };
  /** `refresh` is called after one of the plugin's conversation actions, and when a lost connection returns. */
  mount(root: HTMLElement, context: SurfaceContext): { dispose(): void; refresh?(): unknown };
}

/**
 * A conversation as its user sees it: no hidden messages, tool calls, tool output or reasoning.
 * ```ts
 * const getTitle = ({ thread }: ActionContext) => thread.values.title;
 * ```
 */
export interface ActionContext {
  thread: ThreadSummary & { values: { messages: Message[] } };
  /** A run is in progress, so `messages` may lack its answer. */
  isRunning: boolean;
  messages: Message[];
}

/**
 * ```ts
 * const showTranscript = async (context: ActionContext, services: ActionServices) =>
 *   services.showMessage(await services.conversationText(context));
 * ```
 */
export interface ActionServices {
  readonly callBackend: CallBackend;
  /** Opens one of this module's pages, unless the user has navigated since the action started. */
  openPluginPage(surfaceId: string, threadId?: string): void;
  /**
   * Rejects while the conversation has a run in progress, and the workspace tells the user. `incomplete` is set if
   * the run ended before the answer did.
   */
  latestVisibleAnswer(
    context: ActionContext,
  ): Promise<{ id: string; text: string; incomplete?: true } | null>;
  conversationText(context: ActionContext): Promise<string>;
  showMessage(text: string): void;
}

/**
 * ```ts
 * const action: ConversationAction = {
 *   id: "count",
 *   label: "Count messages",
 *   available: (settings) => settings.enabled === true,
 *   execute: ({ messages }, { showMessage }) => showMessage(`${messages.length} messages`),
 * };
 * ```
 */
export interface ConversationAction {
  id: string;
  label: string;
  icon?: string;
  available(settings: Settings): boolean;
  execute(context: ActionContext, services: ActionServices): unknown;
}

/**
 * ```ts
 * const group: ConversationActionGroup = { label: "Notes", icon: "file-text", actions: [] };
 * ```
 */
export interface ConversationActionGroup {
  label: string;
  icon?: string;
  actions: ConversationAction[];
}

/**
 * The default export of a browser module.
 * ```ts
 * const plugin: BrowserPlugin = { apiVersion: 1, module: "notes.v1", surfaces: [] };
 * ```
 */
export interface BrowserPlugin {
  apiVersion: 1;
  module: string;
  icon?: string;
  surfaces?: PageSurface[];
  /** `t` has no translations here: choose labels by `locale`. */
  conversationActions?(t: object, locale: string): ConversationActionGroup | null | undefined;
}
