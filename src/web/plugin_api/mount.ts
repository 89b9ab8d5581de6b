import type { PageSurface } from "../../sdk/types/browser_api.ts";
import { BASE_STYLES } from "./base_styles.ts";
import { assertCondition } from "../../lib/errors.ts";
import {
  type Appearance,
  type Bridge,
  MAX_DRAFT_LENGTH,
  type PluginIdentity,
  type SurfaceRequest,
} from "./protocol.ts";
import { createBackendCaller, runUnlessAborted } from "./services.ts";

export interface MountOptions {
  request: SurfaceRequest;
  container: HTMLElement;
  appearance: Appearance;
  bridge: Bridge;
  /** Aborting it unmounts the surface. */
  signal: AbortSignal;
}

/** Mounts a surface in a shadow root of its own. */
export function mountSurface(
  surface: PageSurface,
  { namespace, settings }: PluginIdentity,
  options: MountOptions,
) {
  const { container, bridge, request: { threadId } } = options;
  let { draft } = options.request;
  const styles = new CSSStyleSheet();
  styles.replaceSync(BASE_STYLES);
  let current: { host: HTMLElement; unmount(): void; refresh(): unknown } | undefined;

  function mount({ locale, theme }: Appearance) {
    const host = Object.assign(document.createElement("div"), { lang: locale });
    host.dataset.theme = theme;
    const shadow = host.attachShadow({ mode: "open" });
    shadow.adoptedStyleSheets = [styles];
    const root = shadow.appendChild(document.createElement("div"));
    container.append(host);

    const lifetime = new AbortController();
    const { signal } = lifetime;
    let mounted: ReturnType<PageSurface["mount"]> | undefined;
    function unmount() {
      lifetime.abort();
      try {
        mounted?.dispose?.();
      } catch (error) {
        console.error(`The page of ${namespace} threw in dispose().`, error);
      }
      host.remove();
    }

    try {
      mounted = surface.mount(root, {
        namespace,
        locale,
        settings,
        signal,
        callBackend: createBackendCaller(bridge, signal),
        threadId,
        draft,
        saveDraft(text) {
          if (signal.aborted) return;
          draft = String(text).slice(0, MAX_DRAFT_LENGTH);
          bridge.saveDraft(draft).catch(console.warn);
        },
        renderMarkdown: async (target, text) =>
          (await import("./render_markdown.tsx")).renderMarkdown(target, text),
        openConversation: (id, messageId) =>
          runUnlessAborted(signal, () => bridge.openConversation(id, messageId)),
        openLink: (url) => runUnlessAborted(signal, () => bridge.openLink(url)),
      });
      assertCondition(
        typeof mounted?.dispose === "function",
        "mount() must return an object with dispose().",
      );
    } catch (error) {
      unmount();
      throw error;
    }
    return { host, unmount, refresh: () => mounted?.refresh?.() };
  }

  function unmountCurrent() {
    current?.unmount();
    current = undefined;
  }

  function setAppearance(appearance: Appearance) {
    options.signal.throwIfAborted();
    // A module reads its locale once, so only a fresh mount can change its language.
    if (current?.host.lang !== appearance.locale) unmountCurrent();
    current ??= mount(appearance);
    current.host.dataset.theme = appearance.theme;
  }

  options.signal.addEventListener("abort", unmountCurrent);
  setAppearance(options.appearance);
  return { setAppearance, refresh: () => void current?.refresh() };
}
