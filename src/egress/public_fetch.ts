/** Fetches addresses that come from a remote party, which must not reach the operator's private network. */
import ipaddr from "ipaddr.js";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { readLimitedText } from "../lib/async/read_limited.ts";
import { toWebResponse } from "../lib/node_response.ts";
import type { PublicDocument } from "../protocol/ipc/egress.ts";
import { getBareHostname } from "../protocol/addresses.ts";
import type { Upstream } from "./upstream/upstream.ts";

/**
 * Like `fetch` with `redirect: "manual"`, for small requests. Rejects unless `url` is https and every address of its
 * host is public, or its origin is one of `trustedOrigins`, which the config names. Connects to the checked address.
 */
export type PublicFetch = (
  url: string | URL,
  init?: RequestInit,
  trustedOrigins?: string[],
) => Promise<Response>;

const DOCUMENT_TIMEOUT_MS = 10_000;

/** Whether `address` is a global unicast address. One that embeds an IPv4 address, as NAT64 does, is not. */
export function isPublicAddress(address: string): boolean {
  const parsed = ipaddr.parse(address);
  return parsed.range() === "unicast" &&
    (parsed.kind() === "ipv4" || parsed.match(ipaddr.parseCIDR("2000::/3")));
}

async function listAddresses(hostname: string): Promise<string[]> {
  return (await lookup(hostname, { all: true, order: "ipv4first" })).map(({ address }) => address);
}

export function createPublicFetch(upstream: Upstream, resolveHost = listAddresses): PublicFetch {
  async function resolvePublicAddress(target: URL): Promise<string> {
    if (target.protocol !== "https:") throw new Error(`${target.protocol}//${target.host} must use https`);
    const addresses = await resolveHost(getBareHostname(target));
    if (addresses.length > 0 && addresses.every(isPublicAddress)) return addresses[0]!;
    throw new Error(`${target.host} has an address that is not public, and the config does not name it`);
  }

  return async (url, init, trustedOrigins = []) => {
    const request = new Request(url, init);
    const target = new URL(request.url);
    const address = trustedOrigins.includes(target.origin) ? undefined : await resolvePublicAddress(target);
    const body = request.body ? await request.bytes() : undefined;
    const outgoing = upstream.createRequest({
      target,
      address,
      method: request.method,
      path: target.pathname + target.search,
      headers: {
        "user-agent": "Bulkhead",
        ...Object.fromEntries(request.headers),
        "accept-encoding": "identity",
      },
      signal: init?.signal ?? undefined,
    });
    // A later error also fails the response's body, which is where the caller sees it.
    outgoing.on("error", () => {}).end(body);
    const [message] = await once(outgoing, "response", { signal: request.signal });
    try {
      return toWebResponse(message);
    } catch (error) {
      outgoing.destroy();
      throw error;
    }
  };
}

/** Implements `EgressApi.fetchPublicDocument`. */
export async function fetchPublicDocument(
  fetchPublic: PublicFetch,
  url: string,
  maxBytes: number,
): Promise<PublicDocument> {
  const response = await fetchPublic(url, {
    headers: { accept: "application/json" },
    signal: AbortSignal.timeout(DOCUMENT_TIMEOUT_MS),
  });
  return {
    status: response.status,
    text: await readLimitedText(response, maxBytes),
    contentType: response.headers.get("content-type"),
    cacheControl: response.headers.get("cache-control"),
  };
}
