/** Name patterns, in which `*` matches any sequence of characters. */

export function isPattern(entry: string): boolean {
  return entry.includes("*");
}

/** Returns a predicate that is true for a name that matches one of `entries` in full. */
export function createNameMatcher(
  entries: readonly string[],
  { ignoreCase = false } = {},
): (name: string) => boolean {
  const expressions = entries.map((entry) =>
    new RegExp(`^${entry.split(/\*+/).map(RegExp.escape).join(".*")}$`, ignoreCase ? "is" : "s")
  );
  return (name) => expressions.some((expression) => expression.test(name));
}
