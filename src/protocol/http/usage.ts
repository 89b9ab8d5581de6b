/** The bodies of `/api/admin/usage` and `/api/usage`. */

export interface UsageTotals {
  /** Includes `cached_tokens`. */
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  /** The part of the input and output tokens that Bulkhead estimated, because the provider reported no usage. */
  estimated_tokens: number;
  /** In the currency of the models' `price`. A model without one adds nothing. */
  cost: number;
  tool_calls: number;
  action_calls: number;
}

export function createEmptyTotals(): UsageTotals {
  return {
    input_tokens: 0,
    output_tokens: 0,
    cached_tokens: 0,
    estimated_tokens: 0,
    cost: 0,
    tool_calls: 0,
    action_calls: 0,
  };
}

/** The key under which usage by plugin lists the calls of built-in tools. */
export const BUILT_IN_PLUGIN = "(built-in)";

export const USAGE_DIMENSIONS = ["user", "model", "plugin", "day"] as const;
export type UsageDimension = typeof USAGE_DIMENSIONS[number];

export interface UsageItem extends UsageTotals {
  /** A username, a model's key, a plugin's name, or a UTC date such as `2026-01-31`. */
  key: string;
}

/** Usage is totalled by UTC day, so a range includes each day that it overlaps. */
export interface UsageQuery {
  by: UsageDimension;
  /** Unix milliseconds, inclusive. */
  since?: number;
  /** Unix milliseconds, exclusive. */
  until?: number;
}

export interface BudgetStatus {
  tokens_per_day: number;
  /** Input and output tokens in the current UTC day. */
  used_tokens: number;
  /** ISO 8601. */
  resets_at: string;
}

export interface OwnUsage {
  /** By day. */
  items: UsageItem[];
  /** `null` if no budget applies. */
  budget: BudgetStatus | null;
}
