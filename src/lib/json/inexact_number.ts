const STRING_OR_NUMBER_PATTERN = /"(?:[^"\\]+|\\.)*"|-?\d[\d.e+-]*/gi;

/** "-0.0120e5" gives "12". */
const getSignificantDigits = (literal: string) =>
  /[1-9](?:\d*[1-9])?/.exec(literal.replace(/e.*|\./gi, ""))?.[0];

/** Returns the first number literal in the valid JSON `text` whose value `JSON.parse` and `JSON.stringify` would change. */
export function findInexactNumber(text: string): string | undefined {
  return text.match(STRING_OR_NUMBER_PATTERN)?.find((token) =>
    !token.startsWith('"') && getSignificantDigits(token) !== getSignificantDigits(String(Number(token)))
  );
}
