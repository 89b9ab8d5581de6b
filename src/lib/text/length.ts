/** Whether `text` has at most `max` code points. */
export function isWithinLength(text: string, max: number): boolean {
  return text.length <= max || truncateCodePoints(text, max).length === text.length;
}

/** The first `max` code points of `text`. */
export function truncateCodePoints(text: string, max: number): string {
  if (text.length <= max) return text;
  let end = 0;
  for (let count = 0; count < max && end < text.length; count++) {
    end += text.codePointAt(end)! > 0xffff ? 2 : 1;
  }
  return text.slice(0, end);
}

/** Whether `data` takes at most `maxBytes` as UTF-8. */
export function isWithinByteLimit(data: Uint8Array | string, maxBytes: number): boolean {
  if (typeof data !== "string" || data.length > maxBytes) return data.length <= maxBytes;
  return 3 * data.length <= maxBytes || new TextEncoder().encode(data).length <= maxBytes;
}

export const getByteLength = (text: string) => new TextEncoder().encode(text).length;

/** The longest prefix of `text` that takes at most `maxBytes` as UTF-8. */
export function truncateBytes(text: string, maxBytes: number): string {
  if (3 * text.length <= maxBytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(Math.floor(maxBytes))).read);
}
