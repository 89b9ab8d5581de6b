function getEditDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + Number(a[i] !== b[j])));
    }
    row = next;
  }
  return row[b.length]!;
}

/** Removes the differences between camelCase, PascalCase, snake_case and kebab-case. */
export const normalizeName = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");

/** Returns the candidate with the least edit distance to `name` after `normalize`, if within `maxDistance`. */
export function findSimilarName(
  name: string,
  candidates: readonly string[],
  maxDistance: number,
  normalize = normalizeName,
): string | undefined {
  const getDistance = (candidate: string) => getEditDistance(normalize(name), normalize(candidate));
  return candidates.filter((candidate) => getDistance(candidate) <= maxDistance)
    .sort((a, b) => getDistance(a) - getDistance(b))[0];
}

/** Returns the candidate of which `name` is a misspelling or a prefix, if any. Only letter case is ignored. */
export function findClosestName(name: string, candidates: readonly string[]): string | undefined {
  const findWithin = (distance: number) =>
    findSimilarName(name, candidates, distance, (text) => text.toLowerCase());
  const nearest = findWithin(Infinity);
  return nearest?.startsWith(name) ? nearest : findWithin(2);
}
