/**
 * The definition of a guard: a plugin whose middleware must be in force before any run or tool call proceeds.
 * An `approve` list is not a guard. The gateway enforces it from the config, whether or not its plugin loads.
 */
import type { PluginSpec } from "./deployment.ts";

/** What is known about a plugin's middleware, apart from its grants. */
interface GuardEvidence {
  /** It called `registerMiddleware` without the `middleware` grant. */
  middlewareDenied?: boolean;
  /** It was a guard at the previous load, or is a loose extension whose code names `registerMiddleware`. */
  wasGuard?: boolean;
}

export const MIDDLEWARE_DENIED =
  "To register middleware, the plugin's entry needs permissions: { agent: [middleware] }";

/** Returns why the plugin is a guard, or `undefined` if it is not one. */
export function getGuardReason(
  { scope, permissions }: Pick<PluginSpec, "scope" | "permissions">,
  { middlewareDenied, wasGuard }: GuardEvidence = {},
): string | undefined {
  if (middlewareDenied) return "it tried to register middleware without the grant";
  // Every loose extension has the grant, so there it is no evidence of middleware.
  if (scope === "record" && permissions.agent.includes("middleware")) return "its entry grants middleware";
  if (wasGuard) return "it had or requested middleware, at an earlier load or in its code";
}
