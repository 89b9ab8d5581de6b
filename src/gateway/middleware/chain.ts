/** Runs middleware across the sandbox boundary. Every failure of a hook becomes a `MiddlewareError`. */
import { parseJson } from "../../lib/json/parse.ts";
import { MIB } from "../../lib/units.ts";
import type { CallFailure, CallOutcome, CallTarget } from "../../protocol/call.ts";
import { MAX_FRAME_BYTES } from "../../protocol/limits.ts";
import type { Hook } from "../../sdk/types/middleware.ts";
import type { CallContext, Catalog, Plugin } from "../plugins/catalog.ts";
import { MiddlewareError } from "./types.ts";

/** One hook of one middleware. */
interface HookLayer {
  plugin: Plugin;
  target: CallTarget;
}

/** Parsers for the untrusted argument of `next` and result of a wrap hook. Each throws on an invalid value. */
export interface WrapParsers<Input, Output> {
  parseInput(value: unknown): Input;
  parseOutput(value: unknown): Output;
}

/** In load order. */
export function getHookLayers({ plugins }: Catalog, hook: Hook): HookLayer[] {
  return plugins.flatMap((plugin) =>
    plugin.registration.middleware
      .filter(({ hooks }) => hooks.includes(hook))
      .map(({ name }): HookLayer => ({ plugin, target: { kind: "hook", owner: name, name: hook } }))
  );
}

export function assertGuardsLoaded({ missingGuards }: Catalog): void {
  if (missingGuards.length === 0) return;
  const names = missingGuards.map((name) => `"${name}"`).join(", ");
  throw new MiddlewareError(
    `Middleware of plugin ${names} has not loaded. Nothing runs until it is fixed or disabled.`,
  );
}

function createMiddlewareError({ plugin, target }: HookLayer, reason: string): MiddlewareError {
  return new MiddlewareError(
    `${target.name} of middleware "${target.owner}" (plugin "${plugin.spec.name}") ${reason}.`,
  );
}

const FAILURE_REASONS: Partial<Record<CallFailure["kind"], string>> = {
  timeout: "timed out",
  cancelled: "was cancelled",
  busy: "is busy",
  input_too_large: `cannot be sent more than ${MAX_FRAME_BYTES / MIB} MiB`,
  result_too_large: `cannot return more than ${MAX_FRAME_BYTES / MIB} MiB`,
};

function parseHookJson<Value>(
  layer: HookLayer,
  json: string,
  parseValue: (value: unknown) => Value,
  verb: string,
): Value {
  try {
    return parseValue(parseJson(json));
  } catch (error) {
    // `JSON.parse` errors quote the input, which may contain text that the hook was to redact.
    const cause = error instanceof MiddlewareError ? `: ${error.message}` : "";
    throw createMiddlewareError(layer, `${verb} an invalid value${cause}`);
  }
}

export function parseHookResult<Value>(
  layer: HookLayer,
  outcome: CallOutcome,
  parseValue: (value: unknown) => Value,
): Value {
  if (outcome.ok) return parseHookJson(layer, outcome.json, parseValue, "returned");
  const { failure } = outcome;
  if (failure.kind === "public") throw new MiddlewareError(failure.message);
  throw createMiddlewareError(layer, FAILURE_REASONS[failure.kind] ?? "failed");
}

/** Wraps `core` in the hooks, the first outermost. An error of `core` that no hook catches is rethrown as is. */
export function composeWrapHooks<Input, Output>(
  layers: readonly HookLayer[],
  parsers: WrapParsers<Input, Output>,
  core: (input: Input, context: CallContext) => Promise<Output>,
): (input: Input, context: CallContext) => Promise<Output> {
  return layers.reduceRight((inner, layer) => async (input, context) => {
    const controller = new AbortController();
    const signal = context.signal ? AbortSignal.any([context.signal, controller.signal]) : controller.signal;
    const inputJson = JSON.stringify(input);
    const pendingCalls = new Set<Promise<string>>();
    const enclosingHook = {
      pluginName: layer.plugin.spec.name,
      outer: context.enclosingHook,
      isSettled: false,
    };
    let rejection: unknown;

    async function callInner(json: string): Promise<string> {
      signal.throwIfAborted();
      // Most hooks pass their input, which can be a whole transcript, to `next` unchanged.
      const nextInput = json === inputJson
        ? input
        : parseHookJson(layer, json, parsers.parseInput, "called next with");
      return JSON.stringify(await inner(nextInput, { ...context, signal, enclosingHook }));
    }

    const outcome = await layer.plugin.call(layer.target, inputJson, context, (json) => {
      const innerCall = callInner(json);
      pendingCalls.add(innerCall);
      rejection = undefined;
      innerCall.catch((error) => rejection = error).then(() => pendingCalls.delete(innerCall));
      return innerCall;
    });
    enclosingHook.isSettled = true;
    if (!outcome.ok && outcome.failure.kind === "failed" && pendingCalls.size === 0 && rejection) {
      throw rejection;
    }
    if (pendingCalls.size > 0) {
      // The hook crashed or returned without awaiting `next`. An inner call must not outlive its guard.
      controller.abort();
      await Promise.allSettled(pendingCalls);
    }
    return parseHookResult(layer, outcome, parsers.parseOutput);
  }, core);
}
