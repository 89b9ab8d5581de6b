/** The `events` and `budgets` keys of config.yaml. */
import * as z from "zod";
import { findClosestName } from "../../lib/text/suggest.ts";
import type { Budget } from "../../protocol/budgets.ts";
import * as v from "./values.ts";

export const eventsSchema = v.createSectionSchema({
  retentionDays: v.createNumberSchema(1, 36_500).default(90),
});

const budgetSchema = v.createSectionSchema({ tokensPerDay: v.createNumberSchema(0, 1_000_000_000_000) });

export const budgetsSchema = v.mappingSchema.pipe(z.record(v.identifierSchema, budgetSchema)).transform(
  (budgetsByRole, context): Budget[] => {
    // A misspelt `default` would be the budget of a role that nobody has, and leave everyone unlimited.
    const misspeltName = "default" in budgetsByRole
      ? undefined
      : Object.keys(budgetsByRole).find((name) => name.length > 4 && findClosestName(name, ["default"]));
    if (misspeltName) {
      return v.addIssue(context, `is not the default budget; did you mean "default"?`, [misspeltName]);
    }
    return Object.entries(budgetsByRole).map(([role, budget]) => ({ role, ...budget }));
  },
);
