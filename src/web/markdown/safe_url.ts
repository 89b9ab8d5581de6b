/** The normal form of an absolute http, https or mailto URL, and `null` for anything else. */
export function parseSafeUrl(text: string): string | null {
  const url = URL.parse(text);
  return url && ["http:", "https:", "mailto:"].includes(url.protocol) ? url.href : null;
}
