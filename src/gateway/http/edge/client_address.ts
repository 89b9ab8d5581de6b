import { BlockList, isIP } from "node:net";

const getAddressFamily = (address: string) => isIP(address) === 6 ? "ipv6" : "ipv4";

/** Drops the port and brackets that some proxies add, and the IPv6 wrapping of an IPv4 address. */
function normalizeAddress(hop: string): string {
  return hop.trim().replace(/^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/, "$1$2").replace(/^::ffff:(?=\d+\.)/i, "");
}

/**
 * Returns a function that resolves a request's client address. Each proxy appends its peer to `X-Forwarded-For`, so
 * the header is read from its end, and only while the hop that wrote the entry is trusted.
 */
export function createClientAddressResolver(trustedProxies: string[]) {
  const trusted = new BlockList();
  for (const range of trustedProxies) {
    const [address = "", bits] = range.split("/");
    if (bits === undefined) trusted.addAddress(address, getAddressFamily(address));
    else trusted.addSubnet(address, Number(bits), getAddressFamily(address));
  }
  return (request: Request, { remoteAddr }: Deno.ServeHandlerInfo): string => {
    let client = "hostname" in remoteAddr ? normalizeAddress(remoteAddr.hostname) : "local";
    const hops = request.headers.get("x-forwarded-for")?.split(",") ?? [];
    while (hops.length > 0 && trusted.check(client, getAddressFamily(client))) {
      const previous = normalizeAddress(hops.pop()!);
      if (isIP(previous) === 0) break;
      client = previous;
    }
    return client;
  };
}
