/** The URLs that identify Bulkhead as an issuer, and `/mcp` as a resource. */
import { tryDecode } from "hono/utils/url";
import type { ServerConfig } from "../../protocol/deployment.ts";
import { getBaseUrl } from "../http/edge/site.ts";

export const RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource";
const MCP_PATH = /^\/mcp(?:\/([^/?#]{1,512}))?\/?$/;

export const isMcpPath = (path: string) => path === "/mcp" || path.startsWith("/mcp/");

/** Returns the agent of `/mcp/AGENT`, `null` for `/mcp`, and `undefined` for any other path. */
export function parseMcpPath(path: string): string | null | undefined {
  const match = MCP_PATH.exec(path);
  if (match?.[1] === undefined) return match ? null : undefined;
  const agent = tryDecode(match[1], decodeURIComponent);
  return /[\p{Cc}\p{Cf}]/u.test(agent) ? undefined : agent;
}

/** Like `parseMcpPath`, for the `resource` parameter of RFC 8707. */
export function parseResource(issuer: string, resource: string): string | null | undefined {
  const href = URL.parse(resource)?.href;
  return href?.startsWith(issuer) ? parseMcpPath(href.slice(issuer.length)) : undefined;
}

export const formatMcpPath = (agent: string | null) =>
  agent === null ? "/mcp" : `/mcp/${encodeURIComponent(agent)}`;

/** The `WWW-Authenticate` header of a 401 from `/mcp`. Its URL is under the path prefix, which a proxy forwards. */
export function formatChallenge(server: ServerConfig, request: Request, path: string): string {
  const url = getBaseUrl(server, request) + RESOURCE_METADATA_PATH +
    formatMcpPath(parseMcpPath(path) ?? null);
  const error = request.headers.has("authorization") ? 'error="invalid_token", ' : "";
  return `Bearer ${error}resource_metadata="${url}"`;
}
