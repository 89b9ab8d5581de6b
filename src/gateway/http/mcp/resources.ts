/**
 * The servers' resources. A URI is passed on unchanged, so that a link in a tool's result can be read. One that
 * several servers claim is qualified with the server's name, so that no server can answer in place of another.
 */
import {
  isSpecType,
  ProtocolError,
  ProtocolErrorCode,
  type ReadResourceResult,
  ResourceNotFoundError,
} from "@modelcontextprotocol/server";
import type { Plugin } from "../../plugins/catalog.ts";
import { RESOURCE_CODEC } from "./guarded_reads.ts";
import type { Upstream } from "./upstream.ts";

const QUALIFIED_SCHEME = "bulkhead:";
/** Each URI is compared with this many template prefixes of a server, at most. */
const MAX_PREFIX_COUNT = 200;

const qualifyUri = ({ spec }: Plugin, uri: string) =>
  `${QUALIFIED_SCHEME}//${encodeURIComponent(spec.name)}/${uri}`;

/** A template is untrusted, so it is never compiled to a regular expression. */
const getTemplatePrefix = (uriTemplate: string) => uriTemplate.split("{", 1)[0]!;

async function fetchListing(upstream: Upstream, server: Plugin) {
  const [resources, templates] = await Promise.all([
    upstream.fetchList(server, "resources/list", "resources", isSpecType.Resource),
    upstream.fetchList(server, "resources/templates/list", "resourceTemplates", isSpecType.ResourceTemplate),
  ]);
  const prefixes = new Set(templates.map(({ uriTemplate }) => getTemplatePrefix(uriTemplate)));
  return {
    server,
    resources,
    templates,
    uris: new Set(resources.map(({ uri }) => uri)),
    prefixes: [...prefixes].filter((prefix) => prefix.includes(":")).slice(0, MAX_PREFIX_COUNT),
  };
}

type Listing = Awaited<ReturnType<typeof fetchListing>>;

const fetchListings = (upstream: Upstream) =>
  Promise.all(upstream.listServers("resources").map((server) => fetchListing(upstream, server)));

const claimsUri = ({ uris, prefixes }: Listing, uri: string) =>
  uris.has(uri) || prefixes.some((prefix) => uri.startsWith(prefix));

/** Lists each server's items once, under the URI or template in `key` with which a client reaches that server. */
async function mergeLists<Key extends string, Item extends Record<Key, string>>(
  upstream: Upstream,
  getItems: (listing: Listing) => Item[],
  key: Key,
): Promise<Item[]> {
  const listings = await fetchListings(upstream);
  const items = listings.flatMap((listing) =>
    getItems(listing).map((item) => {
      const uri = item[key];
      const isAmbiguous = uri.startsWith(QUALIFIED_SCHEME) ||
        listings.some((other) => other !== listing && claimsUri(other, uri));
      return isAmbiguous ? { ...item, [key]: qualifyUri(listing.server, uri) } : item;
    })
  );
  return [...Map.groupBy(items, (item) => item[key]).values()].map(([first]) => first!);
}

export const listResources = (upstream: Upstream) =>
  mergeLists(upstream, ({ resources }) => resources, "uri");
export const listTemplates = (upstream: Upstream) =>
  mergeLists(upstream, ({ templates }) => templates, "uriTemplate");

/**
 * Returns the server that has `uri`, and the URI as that server knows it. Among several, a server sees a URI only if
 * it is the only one that claims it or, if none does, that uses its scheme. Throws if several claim it.
 */
export async function resolveResourceUri(
  upstream: Upstream,
  uri: string,
): Promise<{ server?: Plugin; localUri: string }> {
  const servers = upstream.listServers("resources");
  if (uri.startsWith(QUALIFIED_SCHEME)) {
    const server = servers.find((each) => uri.startsWith(qualifyUri(each, "")));
    return { server, localUri: server ? uri.slice(qualifyUri(server, "").length) : uri };
  }
  if (servers.length === 1) return { server: servers[0], localUri: uri };
  const listings = await fetchListings(upstream);
  const claimants = listings.filter((listing) => claimsUri(listing, uri));
  if (claimants.length > 1) {
    const choices = claimants.map(({ server }) => qualifyUri(server, uri)).join(" or ");
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, `Several servers have this URI. Use ${choices}`);
  }
  const scheme = `${uri.split(":", 1)[0]}:`;
  const candidates = claimants.length === 1
    ? claimants
    : listings.filter(({ uris, prefixes }) => [...uris, ...prefixes].some((each) => each.startsWith(scheme)));
  return { server: candidates.length === 1 ? candidates[0]!.server : undefined, localUri: uri };
}

export async function readResource(upstream: Upstream, uri: string): Promise<ReadResourceResult> {
  const { server, localUri } = await resolveResourceUri(upstream, uri);
  if (!server) {
    // A denied server is not asked whether it has `uri`, so a denial is certain only if every server is denied.
    const isEveryServerDenied = upstream.listServers("resources").length === 0;
    upstream.recordUnservedRead("resources", (servers) => isEveryServerDenied ? servers : []);
    throw new ResourceNotFoundError(uri);
  }
  try {
    const { contents } = await upstream.sendRead(
      server,
      "resources/read",
      { uri: localUri },
      isSpecType.ReadResourceResult,
      RESOURCE_CODEC,
    );
    return { contents: contents.map((content) => content.uri === localUri ? { ...content, uri } : content) };
  } catch (error) {
    const isNotFound = error instanceof ProtocolError && error.code === ProtocolErrorCode.InvalidParams;
    throw isNotFound ? new ResourceNotFoundError(uri) : error;
  }
}
