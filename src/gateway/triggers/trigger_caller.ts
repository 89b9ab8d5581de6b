/** Decides whom a schedule or webhook may run as, and makes the call. */
import type { Clock } from "../../lib/async/clock.ts";
import type { CallOutcome, CallTarget } from "../../protocol/call.ts";
import { INTERNAL_PRINCIPAL } from "../../protocol/triggers.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import { findUserById } from "../../storage/accounts/users.ts";
import { toCaller } from "../accounts/authenticator.ts";
import type { Connections } from "../connections/connections.ts";
import type { CallContext, Plugin } from "../plugins/catalog.ts";
import type { Services } from "../services.ts";

/** How often a running call is checked for its user's access and for its connections. */
const RECHECK_INTERVAL_MS = 1000;

export interface TriggerCall extends Pick<CallContext, "requestId" | "signal" | "onHandlerEnd"> {
  plugin: Plugin;
  target: CallTarget & { kind: "schedule" | "webhook" };
  /** `null` for `scope: shared`. */
  userId: string | null;
}

/** A reload can remove a trigger, or change its scope, at any time. */
export function isTriggerRegistered({ plugin, target, userId }: TriggerCall): boolean {
  const scope = userId === null ? "shared" : "per_user";
  return plugin.registration[`${target.kind}s`].some((info) =>
    info.name === target.name && info.scope === scope
  );
}

export type TriggerCaller = ReturnType<typeof createTriggerCaller>;

export function createTriggerCaller(
  { db, authorize, events, connections }: Pick<Services, "db" | "authorize" | "events"> & {
    connections: Connections;
  },
  clock: Clock,
) {
  /** Reads the user's current state. Resolves to `undefined` if the trigger may not run as that user. */
  async function resolvePrincipal(
    call: TriggerCall,
    operation: "list" | "use" = "list",
  ): Promise<Principal | undefined> {
    const { plugin: { spec: { name } }, target, userId, requestId } = call;
    const account = userId === null ? undefined : await findUserById(db, userId);
    if (userId !== null && (!account || account.disabled)) return;
    const user = account && toCaller(account, false).principal;
    const actor = { trigger: target.kind, plugin: name, user };
    if (authorize(actor, operation, { kind: "plugin", name }, requestId)) return user ?? INTERNAL_PRINCIPAL;
  }

  /** An outage revokes nothing: the handler's requests fail too, and its deadline still applies. */
  async function isRevoked(call: TriggerCall): Promise<boolean> {
    if (!await resolvePrincipal(call).catch(() => true)) return true;
    const failure = await connections.checkConnections(
      call.plugin.spec.permissions.connections,
      call.userId ?? "",
    );
    return failure?.kind === "connection_required";
  }

  /** Resolves to `undefined`, without a call, if the trigger is not registered or may not run as its user. */
  async function callTrigger(call: TriggerCall, input: string): Promise<CallOutcome | undefined> {
    const { plugin, target, requestId, signal, onHandlerEnd } = call;
    const principal = await resolvePrincipal(call);
    if (!principal || !isTriggerRegistered(call)) return;
    const revocation = new AbortController();
    const timer = clock.setInterval(async () => {
      if (await isRevoked(call)) revocation.abort();
    }, RECHECK_INTERVAL_MS);
    const outcome = await plugin.call(target, input, {
      principal,
      requestId,
      signal: signal ? AbortSignal.any([signal, revocation.signal]) : revocation.signal,
      onHandlerEnd,
    });
    timer.cancel();
    events.emit({
      type: target.kind === "schedule" ? "schedule.run" : "webhook.call",
      userId: principal.userId,
      plugin: plugin.spec.name,
      target: target.name,
      outcome: outcome.ok ? "ok" : outcome.failure.kind,
      via: target.kind,
      requestId,
    });
    return outcome;
  }

  return { resolvePrincipal, callTrigger };
}
