import type { BudgetExceededError } from "../events/budgets.ts";
import { createJsonResponse } from "./responses.ts";

export function createBudgetResponse({ message, budget: { resets_at } }: BudgetExceededError): Response {
  const delaySeconds = Math.max(1, Math.ceil((Date.parse(resets_at) - Date.now()) / 1000));
  return createJsonResponse({ detail: message, code: "budget_exceeded", resets_at }, 429, {
    "retry-after": String(delaySeconds),
  });
}
