/** Escapes the control and bidirectional characters that a terminal would interpret. Keeps tabs and line feeds. */
export function escapeControlCharacters(text: string): string {
  return text.replace(
    /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Quotes a string for an error message, and gives the type of any other value. */
export function quoteValue(value: unknown): string {
  return typeof value === "string" ? `"${value}"` : `(of type ${typeof value})`;
}
