/** The encoding that a UTF-16 byte order mark names. */
export function getUtf16Encoding([first, second]: Uint8Array): string | undefined {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  if (first === 0xfe && second === 0xff) return "utf-16be";
}

/**
 * Decodes UTF-8, UTF-16 with a byte order mark, or else Windows-1252, in which spreadsheets often save CSV.
 * With `isPrefix`, an unfinished last character is dropped.
 */
export function decodeText(bytes: Uint8Array, isPrefix = false): string {
  const utf16Encoding = getUtf16Encoding(bytes);
  try {
    return new TextDecoder(utf16Encoding, { fatal: !utf16Encoding }).decode(bytes, { stream: isPrefix });
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}
