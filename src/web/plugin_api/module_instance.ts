/** Validates and calls a loaded browser module: in its iframe or, with `ui: trusted`, in the page. */
import type { ActionContext, BrowserPlugin } from "../../sdk/types/browser_api.ts";
import { isObject } from "../../lib/json/parse.ts";
import { assertCondition } from "../../lib/errors.ts";
import { type Description, parseActionGroup, parseDescription } from "./description.ts";
import { type MountOptions, mountSurface } from "./mount.ts";
import type { Bridge, PluginIdentity } from "./protocol.ts";
import { createActionServices } from "./services.ts";

export type ModuleInstance = ReturnType<typeof createModuleInstance>;

/** Throws if `exported` is not the module that the plugin declared, or if a surface cannot be mounted. */
export function createModuleInstance(exported: unknown, identity: PluginIdentity) {
  assertCondition(isObject(exported), "The module must have a default export.");
  assertCondition(exported.apiVersion === 1, "The module's apiVersion must be 1.");
  assertCondition(exported.module === identity.module, `The module must name itself "${identity.module}".`);
  const plugin = exported as unknown as BrowserPlugin;
  const { surfaces = [] } = plugin;
  const settings = Object.freeze({ ...identity.settings });
  assertCondition(
    Array.isArray(surfaces) &&
      surfaces.every((surface) => surface?.slot === "page" && typeof surface.mount === "function"),
    'Each surface must have the slot "page" and a mount function.',
  );

  function getAvailableActions(locale: string) {
    const group = plugin.conversationActions?.({}, locale);
    const described = parseActionGroup(group);
    const actions = (group?.actions ?? []).filter((action) => {
      assertCondition(typeof action.execute === "function", "An action must have an execute function.");
      const available = action.available(settings);
      assertCondition(typeof available === "boolean", "available() must return a boolean.");
      return available;
    });
    return described && actions.length > 0 ? { ...described, actions } : null;
  }

  function describeModule(): Description {
    let hasErrors = false;
    function describeActions(locale: string) {
      try {
        return parseActionGroup(getAvailableActions(locale));
      } catch (error) {
        console.error(`The conversation actions of ${identity.namespace} were left out.`, error);
        hasErrors = true;
        return null;
      }
    }
    const actions = { "en-US": describeActions("en-US"), "zh-CN": describeActions("zh-CN") };
    return parseDescription({ icon: plugin.icon, surfaces, actions, hasErrors });
  }

  return {
    describe: describeModule,

    mount(options: MountOptions) {
      const { surfaceId } = options.request;
      const surface = surfaces.find(({ id }) => id === surfaceId);
      assertCondition(surface, `The module has no surface "${surfaceId}".`);
      return mountSurface(surface, { ...identity, settings }, options);
    },

    async execute(
      actionId: string,
      locale: string,
      context: ActionContext,
      bridge: Bridge,
      signal: AbortSignal,
    ) {
      const action = getAvailableActions(locale)?.actions.find(({ id }) => id === actionId);
      assertCondition(action, `The action "${actionId}" is not available.`);
      await action.execute(
        context,
        createActionServices(bridge, context, signal, surfaces.map(({ id }) => id)),
      );
    },
  };
}
