/** The message of anything that was thrown. */
export function getErrorMessage(thrown: unknown): string {
  return String(thrown instanceof Error ? thrown.message : thrown);
}

/** Throws a `TypeError` with `message`, and `detail` as its cause, unless `condition` is truthy. */
export function assertCondition(condition: unknown, message: string, detail?: string): asserts condition {
  if (!condition) throw new TypeError(message, { cause: detail });
}

export type AssertRule = (condition: unknown, rule: string | undefined) => asserts condition;

/** Returns an `assertCondition` with a fixed `message`, whose detail is the violated rule after `subject`. */
export function createRuleAssertion(message: string, subject?: string): AssertRule {
  return (condition, rule) => assertCondition(condition, message, subject ? `${subject}: ${rule}` : rule);
}

/** The message of anything that was thrown, followed by that of its cause. */
export function formatErrorWithCause(thrown: unknown): string {
  const cause = thrown instanceof Error ? thrown.cause : undefined;
  return cause === undefined
    ? getErrorMessage(thrown)
    : `${getErrorMessage(thrown)} (${getErrorMessage(cause)})`;
}
