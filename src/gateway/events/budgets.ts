/** Daily token budgets. Used tokens are read from the database, which all replicas share. */
import { DAY_MS } from "../../lib/units.ts";
import { hasRole } from "../../protocol/access/policy.ts";
import type { Budget } from "../../protocol/budgets.ts";
import type { BudgetStatus } from "../../protocol/http/usage.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import type { Database } from "../../storage/database.ts";
import { getUsedTokens } from "../../storage/events/list_usage.ts";
import type { CallContext } from "../plugins/catalog.ts";
import type { Services } from "../services.ts";

/** The name of the budget that applies to every user. */
const DEFAULT_BUDGET = "default";

type BudgetServices = Pick<Services, "events" | "registry"> & { db: Database };

/** The largest budget that applies to `principal`, or `undefined` if none does. */
export function findTokenLimit(budgets: readonly Budget[], principal: Principal): number | undefined {
  const limits = budgets.filter(({ role }) => role === DEFAULT_BUDGET || hasRole(principal, role))
    .map(({ tokensPerDay }) => tokensPerDay);
  return limits.length > 0 ? Math.max(...limits) : undefined;
}

/** Resolves to `null` if no budget applies. */
export async function getBudgetStatus(
  { db, registry }: BudgetServices,
  principal: Principal,
): Promise<BudgetStatus | null> {
  const tokenLimit = findTokenLimit(registry.catalog.budgets, principal);
  if (tokenLimit === undefined) return null;
  const now = Date.now();
  return {
    tokens_per_day: tokenLimit,
    used_tokens: await getUsedTokens(db, principal.userId, now),
    resets_at: new Date(now - now % DAY_MS + DAY_MS).toISOString(),
  };
}

export class BudgetExceededError extends Error {
  constructor(readonly budget: BudgetStatus) {
    super(
      `You have used your budget of ${budget.tokens_per_day} tokens a day. It resets at ${budget.resets_at}.`,
    );
  }
}

/** Resolves to the error for a user who has used their whole budget, and records the refusal. */
export async function checkBudget(
  services: BudgetServices,
  { principal, requestId }: CallContext,
): Promise<BudgetExceededError | undefined> {
  const budget = await getBudgetStatus(services, principal);
  if (!budget || budget.used_tokens < budget.tokens_per_day) return;
  const { userId } = principal;
  services.events.emit({ type: "budget.exceeded", userId, outcome: "denied", via: "agent", requestId });
  return new BudgetExceededError(budget);
}
