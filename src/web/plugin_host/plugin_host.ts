/**
 * Discovers the plugins of one login, loads their browser modules, mounts their pages and runs their actions.
 * Runs in the page. `../plugin_api/` runs with the module: in its iframe or, with `ui: trusted`, here.
 * @module
 */
import { SYSTEM_CLOCK, waitForDelay } from "../../lib/async/clock.ts";
import { computed, signal } from "@preact/signals";
import { IFRAMES_PATH, toCspSource } from "../../protocol/http/iframe_tickets.ts";
import type { PluginListing } from "../../protocol/http/plugin_listing.ts";
import type { Description } from "../plugin_api/description.ts";
import { type SurfaceRequest, UNFINISHED_ANSWER_STATUS } from "../plugin_api/protocol.ts";
import { createBridgeFactory, getDraftKey } from "./bridge.ts";
import { UnsupportedBrowserError } from "./iframe.ts";
import { createListings } from "./listings.ts";
import { localizeListing } from "./localize_listing.ts";
import { createSandboxedRunner } from "./sandboxed.ts";
import { createTrustedRunner } from "./trusted.ts";
import type { PluginView, Runner, Workspace } from "./types.ts";
import { createActionContext } from "./visible_messages.ts";

/** The longest time that loading one module delays the next. */
const LOAD_STAGGER_MS = 200;

const hasModule = ({ settings, entry }: PluginListing) => settings.enabled === true && entry !== null;

/** Only the page's policy can stop an iframe from navigating, and another server may serve the page. */
function restrictIframeSources(iframesUrl: string) {
  const meta = Object.assign(document.createElement("meta"), {
    httpEquiv: "Content-Security-Policy",
    content: `frame-src ${toCspSource(iframesUrl)}`,
  });
  // The policy outlives its element.
  document.head.appendChild(meta).remove();
}

/** A module, as it was listed when it began to load. */
interface PluginModule {
  listing: PluginListing;
  changes: EventTarget;
  /** Absent while it loads, and `null` if it is unavailable. */
  loaded?: Description & { runner: Runner } | null;
  isBrowserUnsupported?: boolean;
}

const getModuleVersion = ({ entry, settings, backend_actions, ui, viewer_id }: PluginListing) =>
  JSON.stringify([entry, settings, backend_actions, ui, viewer_id]);

export function createPluginHost(state: Omit<Workspace, "checkListings">) {
  const { gateway, preferences, threads, notices, drafts } = state;
  const lifetime = new AbortController();
  const { listings, error, refreshListings } = createListings(gateway, lifetime.signal);
  const workspace = { ...state, checkListings: refreshListings };
  /** By namespace. */
  const modules = signal(new Map<string, PluginModule>());
  const getModule = (namespace: string) => modules.peek().get(namespace)!;
  const refreshPages = ({ changes }: PluginModule) => changes.dispatchEvent(new Event("refresh"));

  async function describeModule({ listing, changes }: PluginModule) {
    const createRunner = listing.ui === "trusted" ? createTrustedRunner : createSandboxedRunner;
    const bridge = createBridgeFactory(listing, workspace);
    const runner = createRunner({ listing, workspace, bridge, changes, signal: lifetime.signal });
    return { ...await runner.describe(), runner };
  }

  async function loadModule(module: PluginModule) {
    module.loaded = await describeModule(module).catch((thrown) => {
      module.isBrowserUnsupported = thrown instanceof UnsupportedBrowserError;
      if (!lifetime.signal.aborted) {
        console.error(`The browser module of ${module.listing.namespace} is unavailable.`, thrown);
      }
      return null;
    });
    modules.value = new Map(modules.peek());
  }

  /**
   * Loads the modules that are new, and drops those that are no longer listed. A changed one stays, because replacing
   * it would discard the input on its page: the user is offered a reload.
   */
  async function applyListings(current: PluginListing[]) {
    const previous = modules.peek();
    const next = new Map<string, PluginModule>();
    for (const listing of current.filter(hasModule)) {
      const module = previous.get(listing.namespace) ?? { listing, changes: new EventTarget() };
      if (getModuleVersion(module.listing) !== getModuleVersion(listing)) notices.reloadOffered.value = true;
      next.set(listing.namespace, module);
    }
    modules.value = next;
    // Sequentially, so that twenty plugins do not start twenty processes while the page is getting ready.
    for (const [namespace, module] of next) {
      if (lifetime.signal.aborted) return;
      if (previous.has(namespace)) continue;
      // Outside a secure context iframes share one process, where one module's busy loop would block the rest.
      await (isSecureContext
        ? Promise.race([loadModule(module), waitForDelay(SYSTEM_CLOCK, LOAD_STAGGER_MS)])
        : loadModule(module));
    }
  }

  function recoverModules() {
    for (const module of modules.peek().values()) {
      if (module.loaded === null) loadModule(module);
      else refreshPages(module);
    }
  }

  function createView(listing: PluginListing): PluginView {
    const module = modules.value.get(listing.namespace)?.loaded;
    const appearance = preferences.appearance.value;
    return {
      listing,
      ...localizeListing(listing, appearance),
      isLoading: module === undefined && hasModule(listing),
      isUnavailable: module === null,
      isBrowserUnsupported: module === null && getModule(listing.namespace).isBrowserUnsupported === true,
      icon: module?.icon,
      surfaces: module?.surfaces ?? [],
      actions: module?.actions[appearance.locale] ?? null,
    };
  }

  restrictIframeSources(gateway.getUrl(IFRAMES_PATH));
  listings.subscribe((current) => applyListings(current ?? []));
  const isReachable = computed(() => error.value === null);
  isReachable.subscribe((value) => value && recoverModules());
  refreshListings();

  return {
    listings,
    views: computed(() => listings.value?.map(createView) ?? []),
    error,
    refreshListings,

    async mount(
      namespace: string,
      request: Omit<SurfaceRequest, "draft">,
      container: HTMLElement,
      unmounted: AbortSignal,
    ) {
      const ended = AbortSignal.any([lifetime.signal, unmounted]);
      ended.throwIfAborted();
      const draft = drafts.get(getDraftKey(namespace, request.surfaceId));
      await getModule(namespace).loaded!.runner.mount({ ...request, draft }, container, ended);
    },

    async execute({ listing: { namespace }, title }: PluginView, actionId: string, threadId: string) {
      const module = getModule(namespace);
      try {
        const context = createActionContext(await threads.getThread(threadId));
        lifetime.signal.throwIfAborted();
        await module.loaded!.runner.execute(actionId, context);
        refreshPages(module);
      } catch (thrown) {
        const t = preferences.text.peek();
        if ((thrown as { status?: unknown })?.status === UNFINISHED_ANSWER_STATUS) {
          return notices.show({ text: t.answerUnfinished, from: title });
        }
        console.error(`Action ${actionId} of ${namespace} failed`, thrown);
        notices.show({ text: t.actionFailed, from: title, isError: true });
      }
    },

    /** On sign-out or account change: unmounts everything and discards pending results. */
    dispose: () => lifetime.abort(),
  };
}
