/** A host in canonical form, which may start with `*.`, and one port or else all of them. */
export interface Address {
  host: string;
  port?: number;
}

/** `URL.hostname` without the brackets of an IPv6 address. */
export const getBareHostname = ({ hostname }: URL): string => hostname.replace(/^\[(.*)\]$/, "$1");

/** The port that an http: or https: URL connects to. */
export function getUrlPort({ port, protocol }: URL): number {
  return port ? Number(port) : protocol === "https:" ? 443 : 80;
}

/** Whether the `net` grant `grant` names `target`. As in Deno, `*.example.com` includes `example.com`. */
export function matchesAddress(grant: Address, target: Address): boolean {
  if (grant.port !== undefined && grant.port !== target.port) return false;
  return grant.host.startsWith("*.")
    ? `.${target.host}`.endsWith(grant.host.slice(1))
    : grant.host === target.host;
}
