/** Serves MCP over Streamable HTTP. No session state is kept, so any replica can serve a client's next request. */
import {
  createMcpHandler,
  INVALID_REQUEST,
  isLegacyRequest,
  isSpecType,
  type McpServer,
  PARSE_ERROR,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { isObject, parseJson, TOO_DEEP_MESSAGE } from "../../../lib/json/parse.ts";
import { KIB } from "../../../lib/units.ts";
import { MAX_TOOL_BODY_BYTES } from "../direct_tool_call.ts";
import type { ApiEnv } from "../env.ts";
import { createJsonResponse } from "../responses.ts";
import { recordDecision } from "./approvals.ts";
import { createCancellations } from "./cancellations.ts";
import { createDirectCallParser } from "./direct_call.ts";
import { createDisconnectDetector } from "./disconnect_detection.ts";
import { acceptsEventStream, acceptsJson, createSessionId, SESSION_HEADER } from "./headers.ts";
import { createListChangeStreams } from "./list_changes.ts";
import { createServer } from "./server.ts";
import { callTool } from "./tool_calls.ts";
import type { Exchange, McpServices } from "./types.ts";

export type McpEndpoint = (request: Request, env: ApiEnv["Bindings"], agent: string) => Promise<Response>;

const SLOW_METHODS = new Set<unknown>(["tools/call", "resources/read", "prompts/get"]);

function createRpcErrorResponse(status: number, code: number, message: string): Response {
  return createJsonResponse({ jsonrpc: "2.0", id: null, error: { code, message } }, status);
}

/** The SDK answers a 2025 client with 406 unless it accepts both JSON and events. One of them is sufficient. */
function acceptBothTypes({ url, method, headers, signal }: Request): Request {
  const request = new Request(url, { method, headers, signal });
  request.headers.set("accept", "application/json, text/event-stream");
  return request;
}

/** The SDK's handler answers every 2025 client with an event stream. */
async function respondWithJson(mcp: McpServer, { request, body }: Exchange): Promise<Response> {
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await mcp.connect(transport);
  try {
    return await transport.handleRequest(acceptBothTypes(request), { parsedBody: body });
  } finally {
    await mcp.close();
  }
}

export function createMcpEndpoint(services: McpServices): McpEndpoint {
  const cancellations = createCancellations();
  const streams = createListChangeStreams(services);
  const parseDirectCall = createDirectCallParser(services);
  const respondWithDisconnectDetection = createDisconnectDetector(services.clock);

  async function respondWithSdk(exchange: Exchange): Promise<Response> {
    const { request, body } = exchange;
    const isStreamAccepted = acceptsEventStream(request.headers);
    const isJsonOnly = request.method === "POST" && !isStreamAccepted && acceptsJson(request.headers);
    if (isJsonOnly && await isLegacyRequest(request, body)) {
      return respondWithJson(createServer(services, cancellations, exchange, "legacy"), exchange);
    }
    const handler = createMcpHandler(({ era }) => createServer(services, cancellations, exchange, era), {
      // A 2026 client cancels by disconnecting, which Deno detects reliably only once the response has started.
      responseMode: isStreamAccepted && isObject(body) && SLOW_METHODS.has(body.method) ? "sse" : "auto",
    });
    const response = await handler.fetch(isStreamAccepted ? acceptBothTypes(request) : request, {
      parsedBody: body,
    });
    const isSubscription = isObject(body) && body.method === "subscriptions/listen" &&
      response.headers.get("content-type") === "text/event-stream";
    return isSubscription ? streams.relaySubscription(exchange, handler, response.body) : response;
  }

  async function respondIndirectly(exchange: Exchange): Promise<Response> {
    const { request: { method, headers }, body } = exchange;
    if (method === "GET" && headers.has(SESSION_HEADER) && acceptsEventStream(headers)) {
      return streams.openLegacyStream(exchange);
    }
    if (isSpecType.CancelledNotification(body)) cancellations.cancelRequest(exchange, body.params.requestId);
    await recordDecision(services, exchange);
    const response = await respondWithSdk(exchange);
    if (response.ok && isSpecType.InitializeRequest(body)) {
      response.headers.set(SESSION_HEADER, createSessionId(body.params.capabilities));
    }
    return response;
  }

  return async (request, env, agent) => {
    const exchange: Exchange = { request, env, agent, body: undefined };
    if (request.method === "POST") {
      const bytes = await services.bodyReader.readBytes(
        request,
        MAX_TOOL_BODY_BYTES,
        env.caller.principal.userId,
      );
      if (!bytes) {
        const message = `The request body exceeds ${MAX_TOOL_BODY_BYTES / KIB} KiB.`;
        return createRpcErrorResponse(413, INVALID_REQUEST, message);
      }
      try {
        exchange.body = parseJson(bytes);
      } catch (error) {
        const message = error instanceof RangeError ? TOO_DEEP_MESSAGE : "The request body is not JSON.";
        return createRpcErrorResponse(400, PARSE_ERROR, message);
      }
    }
    const directCall = parseDirectCall(exchange);
    if (!directCall) return respondIndirectly(exchange);
    const controller = new AbortController();
    const result = callTool(services, exchange, directCall.params, { signal: controller.signal });
    return respondWithDisconnectDetection(
      cancellations.trackRequest(exchange, directCall.id, controller, result).then(directCall.createResponse),
      () => controller.abort(),
    );
  };
}
