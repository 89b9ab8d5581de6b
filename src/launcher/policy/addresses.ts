import { isLocalDestination } from "../../lib/loopback.ts";
import { type Address, getUrlPort, matchesAddress } from "../../protocol/addresses.ts";

/** Parses `host` or `host:port`. Deno's other forms (`unix:`, `vsock:`, `:port`, `*`, ranges) are not addresses. */
export function parseAddress(text: string): Address | undefined {
  const [, name, port] = /^((?:\*\.)?\w[\w.-]*|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i.exec(text) ?? [];
  const host = name && URL.parse(`http://${name}`)?.hostname.replace(/\.$/, "");
  if (!host || host === "unix" || host === "vsock" || host.includes("..") || Number(port) > 65_535) {
    return undefined;
  }
  return { host, port: port === undefined ? undefined : Number(port) };
}

/** The `host:port` that an http: or https: URL connects to. */
export function getUrlAddress(text: string): string {
  const url = new URL(text);
  return `${url.hostname}:${getUrlPort(url)}`;
}

/** What the client opens for a PostgreSQL URL: `host:port`s, Unix sockets and certificate files. */
export function parsePostgresTargets(
  url: string,
): { addresses: string[]; sockets: string[]; files: string[] } {
  // `URL` cannot read a list of hosts.
  const [, authority = "", search] = /^postgres(?:ql)?:\/\/(?:[^/?]*@)?([^/?]*)[^?]*(\?.*)?$/s.exec(url) ??
    [];
  const query = new URLSearchParams(search);
  const targets = (query.get("host") ?? authority.replaceAll(/%2f/gi, "/")).split(",").map((target) => {
    const [, host, port] = /^(.*?)(?::(\d+))?$/s.exec(target)!;
    return { host: host!, port: query.get("port") ?? port ?? 5432 };
  });
  return {
    addresses: targets.filter(({ host }) => !host.startsWith("/")).map(({ host, port }) => `${host}:${port}`),
    sockets: targets.filter(({ host }) => host.startsWith("/")).map(({ host, port }) =>
      `${host}/.s.PGSQL.${port}`
    ),
    files: ["sslrootcert", "sslcert", "sslkey"].flatMap((key) => query.getAll(key)).filter((path) =>
      path.startsWith("/")
    ),
  };
}

/** Whether a grant reaches `target`, without resolving names. All names for this machine count as one. */
export function coversAddress(grant: Address, target: Address): boolean {
  const areBothLocal = isLocalDestination(grant.host) && isLocalDestination(target.host);
  return matchesAddress(grant, areBothLocal ? { ...target, host: grant.host } : target);
}
