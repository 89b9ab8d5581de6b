/** Applies changes of a user's roles, and of the access rules, to a run that has started. */
import { isPreApprovalAllowed } from "../../protocol/access/token_policy.ts";
import type { User } from "../../storage/accounts/users.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import { findModel } from "../runs/model_selection.ts";
import { type RunContext, RunEndError } from "../runs/types.ts";

/** Returns the error that ends the run if its user may no longer use its agent or its model. */
export function checkRunAccess(run: RunContext): RunEndError | undefined {
  const { authorize, task, registry: { catalog }, callContext: { principal, requestId } } = run;
  const model = task.picked ? undefined : findModel(catalog, task);
  const resources = [
    ...Object.hasOwn(catalog.agents, task.agent) ? [{ kind: "agent", name: task.agent } as const] : [],
    ...model ? [{ kind: "model", name: model.key } as const] : [],
  ];
  const denied = resources.find((resource) => !authorize(principal, "use", resource, requestId));
  return denied &&
    new RunEndError(
      "failed",
      `The ${denied.kind} "${denied.name}" is no longer configured.`,
      "not_configured",
    );
}

/**
 * Updates `principal` in place, because calls that wait for approval or for a hook hold a reference to it. Returns
 * the error that ends the run, if any.
 */
export function refreshRunAccess(run: RunContext, principal: Principal, user: User): RunEndError | undefined {
  Object.assign(principal, { isAdmin: user.isAdmin, roles: user.roles });
  const { task, config } = run;
  if (task.approve && task.tokenId && !isPreApprovalAllowed(config.auth.tokens, user)) {
    task.approve = undefined;
  }
  return run.callContext.signal.aborted ? undefined : checkRunAccess(run);
}
