/** Adapts a plugin's functions to `Handler`, and converts their results and errors. */
import { getErrorMessage } from "../../lib/errors.ts";
import { decodeUtf8, isObject, type JsonObject, parseJson } from "../../lib/json/parse.ts";
import { NotJsonError, serializeJson } from "../../lib/json/serialize.ts";
import type { CallFailure, CallTarget } from "../../protocol/call.ts";
import type { ToolInfo } from "../../protocol/registration/types.ts";
import { getErrorKind } from "../../sdk/errors.ts";
import type { Backend, FileOperation } from "../../sdk/types/backend.ts";
import type { Hook, Middleware } from "../../sdk/types/middleware.ts";
import type { BackendAction, Settings, Tool } from "../../sdk/types/plugin_api.ts";
import { type CallScope, createActionContext, createBackendContext, createToolContext } from "./context.ts";
import { compileSchema } from "./schemas/compile_schema.ts";
import { getLibraryValidator } from "./schemas/library_schema.ts";
import { formatIssues, type ValidationResult } from "./schemas/validation_issues.ts";
import { isContentResult } from "../../sdk/content_result.ts";
import { createOutputParser } from "./tool_output.ts";

export type Handler = (input: Uint8Array | string, scope: CallScope) => unknown;

/** The result as compact JSON, or the failure with what was thrown. */
export type HandlerResult = string | { failure: CallFailure; thrown: unknown };

/** A tool's `ContentResult` as JSON, which has limits of its own. */
export interface SerializedContent {
  contentJson: string;
}

/** Fails a call with `failure`. */
export class CallFailureError extends Error {
  constructor(readonly failure: CallFailure, message: string = failure.kind) {
    super(message);
  }
}

export const getHandlerKey = (kind: CallTarget["kind"], owner: string, name: string) =>
  `${kind} ${owner} ${name}`;

function parseObject(input: Uint8Array | string): JsonObject {
  try {
    const value = parseJson(input);
    if (isObject(value)) return value;
  } catch (error) {
    if (error instanceof RangeError) throw new CallFailureError({ kind: "too_deep" });
  }
  throw new CallFailureError({ kind: "not_object" });
}

export function createActionHandler(action: BackendAction, settings: Settings): Handler {
  return (input, scope) =>
    action.handler(Object.freeze(parseObject(input)), createActionContext(scope, settings));
}

export function createToolHandler(tool: Tool<unknown>, info: ToolInfo, settings?: Settings): Handler {
  // A library's coercions, defaults, refinements and regex flags are not in its JSON Schema.
  const validate = getLibraryValidator(tool.inputSchema) ??
    compileSchema(info.inputSchema, `tool "${info.name}"`);
  const parseOutput = info.outputSchema && createOutputParser(tool.outputSchema, info);
  function runHandler({ value, issues }: ValidationResult, scope: CallScope): unknown {
    if (issues) throw new CallFailureError({ kind: "schema", message: formatIssues(issues) });
    const result = tool.handler(value as JsonObject, createToolContext(scope, settings));
    return parseOutput ? Promise.resolve(result).then(parseOutput) : result;
  }
  return (input, scope) => {
    const result = validate(parseObject(input));
    return "then" in result
      ? result.then((resolved) => runHandler(resolved, scope))
      : runHandler(result, scope);
  };
}

export function createHookHandler(middleware: Middleware, hook: Hook): Handler {
  const callHook = (...args: unknown[]) => Reflect.apply(middleware[hook]!, middleware, args);
  // No depth check: the input can be a whole thread, and the gateway has validated its content.
  const parseInput = (input: Uint8Array | string) =>
    JSON.parse(typeof input === "string" ? input : decodeUtf8(input));
  if (hook === "transformRequest") {
    return async (input, scope) => {
      const request = parseInput(input);
      // A redactor that edits the request and returns nothing must not leave the original to be sent.
      return await callHook(request, createToolContext(scope)) ?? request;
    };
  }
  if (!hook.startsWith("wrap")) {
    return (input, scope) => callHook(parseInput(input), createToolContext(scope));
  }
  return (input, scope) => {
    const callNext = async (value: unknown) =>
      JSON.parse(await scope.next(serializeJson(value ?? null, "next's argument")));
    return callHook(parseInput(input), callNext, createToolContext(scope));
  };
}

export function createFileHandler(backend: Backend, operation: FileOperation, route: string): Handler {
  // The result of these has no meaning, and is often that of `Map.prototype.set` or a client library.
  const isResultIgnored = operation === "write" || operation === "delete";
  return async (input, scope) => {
    const args = [...parseJson(input) as unknown[], createBackendContext(scope, route)];
    const result: unknown = await Reflect.apply(backend[operation]!, backend, args);
    return isResultIgnored ? null : result;
  };
}

function toCallFailure(thrown: unknown): CallFailure {
  if (thrown instanceof CallFailureError) return thrown.failure;
  const kind = getErrorKind(thrown) ?? "failed";
  return kind === "public" ? { kind, message: getErrorMessage(thrown) } : { kind };
}

/** Runs a handler. Never rejects. */
export async function invokeHandler(
  handler: Handler | undefined,
  input: Uint8Array | string,
  scope: CallScope,
): Promise<HandlerResult | SerializedContent> {
  try {
    if (!handler) throw new Error("The running version of the plugin has no such handler.");
    const result = await handler(input, scope) ?? null;
    try {
      const json = serializeJson(result, "result");
      return isContentResult(result) ? { contentJson: json } : json;
    } catch (error) {
      if (!(error instanceof NotJsonError)) throw error;
      return { failure: { kind: "not_json", message: error.message }, thrown: error };
    }
  } catch (thrown) {
    return { failure: toCallFailure(thrown), thrown };
  }
}
