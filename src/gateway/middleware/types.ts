import type { Hook } from "../../sdk/types/middleware.ts";

/** Middleware failed or has not loaded, so the operation that it guards is blocked. The message is safe to show. */
export class MiddlewareError extends Error {
  override name = "MiddlewareError";
}

export type StateHookName = Exclude<Hook, "transformRequest" | "wrapModelCall" | "wrapToolCall">;

export const isAfterHook = (hook: StateHookName) => hook === "afterModel" || hook === "afterAgent";
