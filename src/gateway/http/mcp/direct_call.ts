/**
 * A fast path for `tools/call`. The SDK creates a server and a transport for each request, which costs more than a
 * sandboxed call. This module rejects nothing: a request that it does not recognize goes to the SDK.
 */
import {
  type CallToolRequestParams,
  type CallToolResult,
  classifyInboundRequest,
  CLIENT_CAPABILITIES_META_KEY,
  isJsonContentType,
  isJSONRPCRequest,
  isSpecType,
  PROTOCOL_VERSION_META_KEY,
  type RequestId,
  SERVER_INFO_META_KEY,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { isObject } from "../../../lib/json/parse.ts";
import { acceptsEventStream, acceptsJson, canElicitInStream, supportsFormElicitation } from "./headers.ts";
import { SERVER_INFO } from "./server.ts";
import type { Exchange, McpServices } from "./types.ts";

interface DirectCall {
  id: RequestId;
  params: CallToolRequestParams;
  isModern: boolean;
  /** The JSON-RPC response, in the request's protocol revision. */
  createResponse(result: CallToolResult): unknown;
}

const MODERN_REVISION = "2026-07-28";
const MODERN_FIELDS = { resultType: "complete", _meta: { [SERVER_INFO_META_KEY]: SERVER_INFO } };
const SUPPORTED_PARAMS = ["name", "arguments", "_meta"];

function parseCall(headers: Headers, body: unknown): DirectCall | undefined {
  if (!isObject(body) || body.method !== "tools/call" || !("id" in body)) return;
  const id = body.id as RequestId;
  if (!isJsonContentType(headers.get("content-type")) || !isSpecType.CallToolRequest(body)) return;
  const params = body.params as CallToolRequestParams;
  if (!Object.keys(params).every((key) => SUPPORTED_PARAMS.includes(key))) return;

  const revision = headers.get("mcp-protocol-version") ?? undefined;
  if (revision === MODERN_REVISION) {
    const isModernCall = headers.get("mcp-method") === "tools/call" &&
      headers.get("mcp-name") === params.name &&
      classifyInboundRequest({ httpMethod: "POST", protocolVersionHeader: revision, body }).kind === "modern";
    if (!isModernCall) return;
    return {
      id,
      params,
      isModern: true,
      createResponse: (result) => ({ jsonrpc: "2.0", id, result: { ...result, ...MODERN_FIELDS } }),
    };
  }
  // `classifyInboundRequest` would also validate the body against both schemas of a response.
  const isLegacyCall = (revision === undefined || SUPPORTED_PROTOCOL_VERSIONS.includes(revision)) &&
    params._meta?.[PROTOCOL_VERSION_META_KEY] === undefined && isJSONRPCRequest(body);
  if (!isLegacyCall || !acceptsJson(headers)) return;
  return { id, params, isModern: false, createResponse: (result) => ({ jsonrpc: "2.0", id, result }) };
}

/** The parser also returns `undefined` for a call that needs the SDK to check headers or to send other messages. */
export function createDirectCallParser({ toolDispatcher }: McpServices) {
  const headerDeclarations = new WeakMap<object, boolean>();
  const declaresHeaders = (schema: object) => JSON.stringify(schema).includes('"x-mcp-header"');
  return ({ request: { headers }, body, agent, env: { caller } }: Exchange): DirectCall | undefined => {
    const call = parseCall(headers, body);
    const tool = call && toolDispatcher.findTool(agent, call.params.name, caller.principal);
    if (!tool) return;
    if (call.isModern && headerDeclarations.getOrInsertComputed(tool.inputSchema, declaresHeaders)) return;
    // Only an MCP server reports progress.
    const relaysProgress = call.params._meta?.progressToken !== undefined && tool.localName !== undefined;
    if (relaysProgress && acceptsEventStream(headers)) return;
    const asksForApproval = tool.needsApproval && !caller.preApproved &&
      (call.isModern
        ? supportsFormElicitation(call.params._meta?.[CLIENT_CAPABILITIES_META_KEY])
        : canElicitInStream(headers));
    return asksForApproval ? undefined : call;
  };
}
