/** The operator's `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, as Deno's own HTTP client reads them. */
import ipaddr from "ipaddr.js";
import { getBareHostname } from "../../protocol/addresses.ts";

/** Returns the proxy for `target`, or `undefined` for a direct connection. Throws if that proxy is unusable. */
export type SelectProxy = (target: URL) => URL | undefined;

/** `exclusion` is `*`, a domain that includes its subdomains, an address or a CIDR range. */
function matchesExclusion(exclusion: string, hostname: string): boolean {
  if (exclusion === "*") return true;
  if (!ipaddr.isValid(hostname)) return `.${hostname}`.endsWith(`.${exclusion.replace(/^\*?\./, "")}`);
  if (!ipaddr.isValidCIDR(exclusion)) return exclusion === hostname;
  const [address, range] = [ipaddr.parse(hostname), ipaddr.parseCIDR(exclusion)];
  return address.kind() === range[0].kind() && address.match(range);
}

export function readProxySettings(getVariable: (name: string) => string | undefined): SelectProxy {
  const readVariable = (name: string) => getVariable(name) || getVariable(name.toLowerCase());
  const exclusions = (readVariable("NO_PROXY") ?? "").toLowerCase().split(/[,\s]+/).filter(Boolean);
  const [httpProxy, httpsProxy] = ["HTTP_PROXY", "HTTPS_PROXY"]
    .map((name) => readVariable(name) || readVariable("ALL_PROXY"));
  return (target) => {
    const text = target.protocol === "http:" ? httpProxy : httpsProxy;
    if (!text || exclusions.some((exclusion) => matchesExclusion(exclusion, getBareHostname(target)))) return;
    const proxy = URL.parse(text.includes("://") ? text : `http://${text}`);
    if (proxy?.protocol === "http:" || proxy?.protocol === "https:") return proxy;
    throw new Error("HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must be http:// or https:// URLs");
  };
}
