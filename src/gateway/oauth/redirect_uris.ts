/** Which redirect URIs a client may register, and how they are matched and shown. */
import { isLoopback, isLoopbackHttpUrl } from "../../lib/loopback.ts";

const MAX_URI_LENGTH = 512;
/** Schemes that a browser handles itself. Any other belongs to a native application (RFC 8252). */
const BROWSER_SCHEMES =
  /^(about|blob|chrome(-\w+)?|data|file|filesystem|ftp|intent|javascript|vbscript|view-source|wss?):$/;

const isWebUrl = ({ protocol }: URL) => protocol === "https:" || protocol === "http:";

export function isAllowedRedirectUri(uri: string): boolean {
  const url = uri.length <= MAX_URI_LENGTH && /^[!-~]+$/.test(uri) && !uri.includes("#") && URL.parse(uri);
  if (!url || url.username || url.password) return false;
  return url.protocol === "http:" ? isLoopbackHttpUrl(url) : !BROWSER_SCHEMES.test(url.protocol);
}

/** The match is exact, except for the port of a loopback URI, which a native client chooses when it runs. */
export function matchesRedirectUri(registered: string, requested: string): boolean {
  if (registered === requested) return true;
  if (!isAllowedRedirectUri(requested) || !isLoopbackHttpUrl(new URL(requested))) return false;
  const removePort = (uri: string) => Object.assign(new URL(uri), { port: "" }).href;
  return removePort(registered) === removePort(requested);
}

/** An internationalized host is in Punycode, so it cannot imitate another. */
export function getRedirectHost(uri: string): string {
  const url = new URL(uri);
  return isWebUrl(url) ? url.host : url.protocol + (url.host && `//${url.host}`);
}

export function isLocalRedirectUri(uri: string): boolean {
  const url = new URL(uri);
  return !isWebUrl(url) || isLoopback(url.hostname);
}
