/**
 * The URL is stored in a cookie as encoded JSON. Browsers limit a cookie to 4 KiB, and nginx limits all the headers
 * of a response to 4 KiB.
 */
const MAX_ENCODED_LENGTH = 2048;

/**
 * The redirect target after sign-in: `next` if it is under `base` or one of `corsOrigins`, and otherwise the home
 * page. `base` has no trailing slash, and a path in `next` may omit its prefix.
 */
export function resolveNextUrl(base: string, corsOrigins: string[], next = ""): string {
  const homeUrl = `${base}/`;
  const allowedPrefixes = [homeUrl, ...corsOrigins.map((origin) => `${origin}/`)];
  const candidates = [URL.parse(next, homeUrl), /^\/(?![/\\])/.test(next) ? URL.parse(base + next) : null];
  const target = candidates.find((url) => allowedPrefixes.some((prefix) => url?.href.startsWith(prefix)));
  const fitsInCookie = target && encodeURIComponent(JSON.stringify(target.href)).length <= MAX_ENCODED_LENGTH;
  return fitsInCookie ? target.href : homeUrl;
}
