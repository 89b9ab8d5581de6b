/** Removes an API key from a provider's message. */

const MASK = "[key]";
/** A shorter key, such as the placeholder for a local server, also occurs inside ordinary words. */
const MIN_DISTINCTIVE_LENGTH = 12;
/** Providers quote a key as a prefix and a suffix around asterisks or an ellipsis. */
const ABBREVIATION_PATTERN = /(?<![\w-])([\w-]*)(?:\*{3,}|\.{3}|…)([\w-]*)/g;

export function maskApiKey(text: string, apiKey: string | undefined): string {
  if (!apiKey) return text;
  if (apiKey.length < MIN_DISTINCTIVE_LENGTH) {
    const wordCharacter = String.raw`[\p{L}\p{N}_\-]`;
    return text.replace(
      new RegExp(`(?<!${wordCharacter})${RegExp.escape(apiKey)}(?!${wordCharacter})`, "gu"),
      MASK,
    );
  }
  return text.replaceAll(apiKey, MASK).replace(
    ABBREVIATION_PATTERN,
    (match, prefix, suffix) =>
      prefix + suffix && apiKey.startsWith(prefix) && apiKey.endsWith(suffix) ? MASK : match,
  );
}
