/** The middleware around a run and around each of its model calls. */
import type { AiMessage, Message } from "../../sdk/types/messages.ts";
import type { Hook, ModelRequest } from "../../sdk/types/middleware.ts";
import type { CallContext } from "../plugins/catalog.ts";
import type { ToolServices } from "../tools/types.ts";
import { assertGuardsLoaded, composeWrapHooks, getHookLayers, parseHookResult } from "./chain.ts";
import { parseAiMessage, parseModelRequest, parseRequestUpdate, parseStateUpdate } from "./hook_schemas.ts";
import { isAfterHook, type StateHookName } from "./types.ts";

function isSameMessage(a: Message, b: Message): boolean {
  if (a.type !== b.type || a.content !== b.content || !a.hidden !== !b.hidden) return false;
  if (a.type === "human" && b.type === "human") {
    return !b.attachments || JSON.stringify(a.attachments ?? []) === JSON.stringify(b.attachments);
  }
  if (a.type === "tool" && b.type === "tool") {
    return a.tool_call_id === b.tool_call_id && a.name === b.name && a.is_error === b.is_error;
  }
  return a.type !== "ai" || b.type !== "ai" ||
    JSON.stringify(a.tool_calls ?? []) === JSON.stringify(b.tool_calls ?? []);
}

/** The fields that a changed message keeps. Of these, a hook can set only `attachments`. */
const RETAINED_FIELDS = ["usage", "incomplete", "direct_call", "files", "outcome", "attachments"];

/** Keeps the identity of unchanged messages, so that they are not stored again. */
function reuseUnchangedMessages(before: Message[], after: Message[]): Message[] {
  const previousById = new Map(before.map((message) => [message.id, message]));
  return after.map((message) => {
    const previous = previousById.get(message.id);
    if (previous && isSameMessage(previous, message)) return previous;
    if (previous?.type !== message.type) return message;
    const retained = Object.entries(previous).filter(([key]) =>
      RETAINED_FIELDS.includes(key) && !(key in message)
    );
    return { ...message, ...Object.fromEntries(retained) };
  });
}

export type ModelHooks = ReturnType<typeof createModelHooks>;

/** The methods reject with a `MiddlewareError` if a hook fails or a guard has not loaded. */
export function createModelHooks({ registry }: Pick<ToolServices, "registry">) {
  function getGuardedLayers(hook: Hook) {
    assertGuardsLoaded(registry.catalog);
    return getHookLayers(registry.catalog, hook);
  }

  return {
    hasHook: (hook: Hook) => getHookLayers(registry.catalog, hook).length > 0,

    /** `stop` is set if a hook ended the run. */
    async runStateHooks(hook: StateHookName, messages: Message[], context: CallContext) {
      const layers = getGuardedLayers(hook);
      let stop: string | undefined;
      for (const layer of isAfterHook(hook) ? layers.toReversed() : layers) {
        const outcome = await layer.plugin.call(layer.target, JSON.stringify({ messages }), context);
        const update = parseHookResult(layer, outcome, parseStateUpdate);
        if (update.messages) messages = reuseUnchangedMessages(messages, update.messages);
        stop ??= update.stop;
        // After the model has answered, one hook's `stop` must not skip another hook's redaction.
        if (stop !== undefined && !isAfterHook(hook)) break;
      }
      return { messages, stop };
    },

    async transformRequest(request: ModelRequest, context: CallContext): Promise<ModelRequest> {
      for (const layer of getGuardedLayers("transformRequest")) {
        const outcome = await layer.plugin.call(layer.target, JSON.stringify(request), context);
        request = { ...request, ...parseHookResult(layer, outcome, parseRequestUpdate) };
      }
      return request;
    },

    /** Rethrows an error of `callModel` that no hook catches. `callModel` must settle when its signal aborts. */
    async wrapModelCall(
      request: ModelRequest,
      context: CallContext,
      callModel: (request: ModelRequest, context: CallContext) => Promise<AiMessage>,
    ): Promise<AiMessage> {
      const parsers = { parseInput: parseModelRequest, parseOutput: parseAiMessage };
      return await composeWrapHooks(getGuardedLayers("wrapModelCall"), parsers, callModel)(request, context);
    },
  };
}
