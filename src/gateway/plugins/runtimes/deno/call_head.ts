import type { CallTarget } from "../../../../protocol/call.ts";
import type { CallHead } from "../../../../protocol/ipc/messages.ts";
import type { Principal } from "../../../../sdk/types/plugin_api.ts";
import type { InFlightCall } from "../../in_flight_call.ts";

/** Returns a function that encodes the head of a call's frame. */
export function createCallHeadEncoder(): (call: InFlightCall) => Uint8Array | string {
  /** An action's head depends only on its principal and target, which both outlive the call. */
  const actionHeads = new WeakMap<Principal, WeakMap<CallTarget, Uint8Array>>();
  return ({ target, context: { principal, threadId } }) => {
    const cached = actionHeads.get(principal)?.get(target);
    if (cached) return cached;
    const head: CallHead = [target.kind, target.owner, target.name, threadId ?? null, principal.userId];
    if (target.kind === "tool" || target.kind === "hook" || target.kind === "file") {
      return JSON.stringify(head);
    }
    head.push([principal.isAdmin, principal.isInternal, principal.roles]);
    const bytes = new TextEncoder().encode(JSON.stringify(head));
    actionHeads.getOrInsert(principal, new WeakMap()).set(target, bytes);
    return bytes;
  };
}
