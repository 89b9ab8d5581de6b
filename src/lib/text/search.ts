/**
 * Knuth-Morris-Pratt: maps the matched length of `needle` and the next UTF-16 code unit to the new length.
 * `indexOf` takes minutes over a long, repetitive needle.
 */
export function createSubstringMatcher(needle: string): (matchedLength: number, codeUnit: number) => number {
  const fallback = new Uint32Array(needle.length + 1);
  function advanceMatch(matchedLength: number, codeUnit: number): number {
    while (matchedLength > 0 && needle.charCodeAt(matchedLength) !== codeUnit) {
      matchedLength = fallback[matchedLength]!;
    }
    return needle.charCodeAt(matchedLength) === codeUnit ? matchedLength + 1 : 0;
  }
  for (let index = 1; index < needle.length; index++) {
    fallback[index + 1] = advanceMatch(fallback[index]!, needle.charCodeAt(index));
  }
  return advanceMatch;
}
