/**
 * The entry point of a sandboxed iframe. It receives a port from the page, loads one module and serves `IframeApi`.
 * The module can modify this code, so only the iframe's headers and the page's checks confine it.
 */
import { connectChannel } from "../plugin_api/channel.ts";
import { createModuleInstance, type ModuleInstance } from "../plugin_api/module_instance.ts";
import { isAllowlistEnforced } from "./allowlist_probe.ts";
import { interceptLinks } from "./links.ts";
import type { Bridge, IframeApi, IframeAppearance, PageApi } from "../plugin_api/protocol.ts";

function applyAppearance({ locale, theme, variables }: IframeAppearance) {
  const html = document.documentElement;
  html.lang = locale;
  html.dataset.theme = html.style.colorScheme = theme;
  for (const [name, value] of Object.entries(variables)) html.style.setProperty(name, value);
}

function servePageRequests(port: MessagePort) {
  const mounted = new AbortController();
  const { signal } = mounted;
  let instance: ModuleInstance;
  let surface: ReturnType<ModuleInstance["mount"]> | undefined;

  const api: IframeApi = {
    ping() {},
    isAllowlistEnforced,
    async load(entryUrl, identity) {
      document.title = identity.namespace;
      instance = createModuleInstance((await import(entryUrl)).default, identity);
    },
    describe: () => instance.describe(),
    showSurface(request, appearance) {
      applyAppearance(appearance);
      surface?.setAppearance(appearance);
      surface ??= instance.mount({ request, container: document.body, appearance, bridge, signal });
    },
    refresh: () => surface?.refresh(),
    unmount: () => mounted.abort(),
    execute: (actionId, locale, context) => instance.execute(actionId, locale, context, bridge, signal),
  };
  const call = connectChannel<PageApi>(port, api, { onViolation: console.error });
  const bridge: Bridge = {
    callBackend: (...args) => call("callBackend", ...args),
    cancelBackendCall: (callId) => call("cancelBackendCall", callId),
    openConversation: (...args) => call("openConversation", ...args),
    openPluginPage: (...args) => call("openPluginPage", ...args),
    saveDraft: (text) => call("saveDraft", text),
    openLink: (url) => call("openLink", url),
    showMessage: (text) => call("showMessage", text),
  };

  for (const name of ["alert", "confirm", "prompt"] as const) {
    const showDialog = globalThis[name];
    globalThis[name] = (...args: (string | undefined)[]) => {
      call("suspendWatchdog");
      return showDialog(...args) as never;
    };
  }
  interceptLinks((url) => bridge.openLink(url).catch(console.warn));
  // For when the iframe is removed before the page's request to unmount arrives.
  addEventListener("pagehide", api.unmount);
}

addEventListener("message", function onConnect({ source, ports: [port] }) {
  // Other iframes can post here too.
  if (source !== parent || !port) return;
  removeEventListener("message", onConnect);
  servePageRequests(port);
});
