/** Runs a module in the page itself, with all of the signed-in user's permissions. */
import { createModuleInstance, type ModuleInstance } from "../plugin_api/module_instance.ts";
import { followAppearance } from "./follow_appearance.ts";
import { sendPluginRequest } from "./requests.ts";
import { enforceLoadTimeout } from "./timing.ts";
import type { Runner, RunnerOptions } from "./types.ts";

async function importInline(code: Blob) {
  const url = URL.createObjectURL(code);
  return await import(url).finally(() => URL.revokeObjectURL(url));
}

/** `import()` sends no cookies to another origin. A script element can, and it fills the same module map. */
async function importWithCookies(src: string) {
  const script = Object.assign(document.createElement("script"), {
    type: "module",
    crossOrigin: "use-credentials",
    src,
  });
  await new Promise((resolve, reject) => {
    script.onload = resolve;
    script.onerror = () => reject(new Error(`The module ${src} could not be fetched.`));
    document.head.append(script);
  }).finally(() => script.remove());
  return await import(src);
}

export function createTrustedRunner({ listing, workspace, bridge, changes, signal }: RunnerOptions): Runner {
  const getAppearance = () => workspace.preferences.appearance.peek();
  const entry = listing.entry!;
  const fetchEntry = async () => (await sendPluginRequest(listing, workspace, entry)).blob();
  let instance: ModuleInstance;

  async function importModule() {
    if (listing.transport === "inline-v1") return importInline(await fetchEntry());
    return importWithCookies(workspace.gateway.getUrl(entry)).catch(async (error) => {
      // A script element hides the status, which tells whether a reload would help.
      await fetchEntry();
      throw error;
    });
  }

  return {
    async describe() {
      instance = createModuleInstance((await enforceLoadTimeout(importModule())).default, listing);
      return instance.describe();
    },
    mount(request, container, mounted) {
      const { setAppearance, refresh } = instance.mount({
        request,
        container,
        appearance: getAppearance(),
        bridge: bridge(mounted, request.surfaceId),
        signal: mounted,
      });
      changes.addEventListener("refresh", refresh, { signal: mounted });
      return followAppearance(workspace, () => setAppearance(getAppearance()), mounted);
    },
    execute: (actionId, context) =>
      instance.execute(actionId, getAppearance().locale, context, bridge(signal), signal),
  };
}
