/** Builds the SDK's server for one request. */
import {
  type CallToolRequestParams,
  CLIENT_CAPABILITIES_META_KEY,
  fromJsonSchema,
  type InputRequiredResult,
  type jsonSchemaValidator,
  McpServer,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
} from "@modelcontextprotocol/server";
import project from "../../../../deno.json" with { type: "json" };
import { isObject } from "../../../lib/json/parse.ts";
import { truncateCodePoints } from "../../../lib/text/length.ts";
import { canApproveCalls } from "../../authorization/approval_access.ts";
import { reportError } from "../../report_error.ts";
import { createRetryApprover, createStreamApprover, isApprovalId } from "./approvals.ts";
import type { Cancellations } from "./cancellations.ts";
import { canElicitInStream, supportsFormElicitation } from "./headers.ts";
import { createProgressRelay } from "./progress.ts";
import { completeArgument, getPrompt, listPrompts } from "./prompts.ts";
import { listResources, listTemplates, readResource } from "./resources.ts";
import { callTool } from "./tool_calls.ts";
import { listTools } from "./tools.ts";
import type { Exchange, McpServices } from "./types.ts";
import { createUpstream, type Upstream } from "./upstream.ts";

export const SERVER_INFO = { name: project.name, version: project.version };

/** A schema is untrusted, so the gateway never compiles it. The tool's sandbox validates the arguments. */
const NO_VALIDATION: jsonSchemaValidator = {
  getValidator: () => (input) => ({
    valid: true,
    data: input as never,
    errorMessage: undefined,
  }),
};

function verifyRequestState(state: string): void {
  if (!isApprovalId(state)) throw new Error("requestState is not an approval id.");
}

/** The SDK compares the `Mcp-Param-*` headers with the arguments only for a tool that is registered with it. */
function registerCalledTool(mcp: McpServer, { toolDispatcher }: McpServices, { body, agent, env }: Exchange) {
  const name = isObject(body) && body.method === "tools/call" && isObject(body.params) && body.params.name;
  const tool = typeof name === "string" && toolDispatcher.findTool(agent, name, env.caller.principal);
  if (!tool) return;
  mcp.registerTool(
    name,
    { inputSchema: fromJsonSchema(tool.inputSchema, NO_VALIDATION) },
    () => ({ content: [] }),
  );
}

/** Declared even without a server that has them, because a client reads them once and a reload may add one. */
const CAPABILITIES = {
  tools: { listChanged: true },
  resources: { listChanged: true },
  prompts: { listChanged: true },
  completions: {},
};

export function createServer(
  services: McpServices,
  cancellations: Cancellations,
  exchange: Exchange,
  era: "legacy" | "modern",
): McpServer {
  const { toolDispatcher, clock, log } = services;
  const { request, agent, env: { caller: { principal }, requestId } } = exchange;
  const mcp = new McpServer(SERVER_INFO, {
    capabilities: CAPABILITIES,
    jsonSchemaValidator: NO_VALIDATION,
    requestState: { verify: verifyRequestState },
  });
  if (era === "modern") registerCalledTool(mcp, services, exchange);
  const { server } = mcp;

  /** Makes the request cancellable, and masks an unexpected error, whose message the SDK would send to the client. */
  async function serveRequest<Result>(
    { mcpReq }: ServerContext,
    handleRequest: (controller: AbortController) => Promise<Result>,
  ): Promise<Result> {
    const controller = new AbortController();
    mcpReq.signal.addEventListener("abort", () => controller.abort());
    try {
      return await cancellations.trackRequest(exchange, mcpReq.id, controller, handleRequest(controller));
    } catch (error) {
      if (error instanceof ProtocolError) throw error;
      const { message } = reportError(error, log, "request failed", requestId);
      throw new ProtocolError(ProtocolErrorCode.InternalError, message);
    }
  }

  const forwardRequest = <Result>(context: ServerContext, forward: (upstream: Upstream) => Promise<Result>) =>
    serveRequest(
      context,
      ({ signal }) => forward(createUpstream(services, exchange, context.mcpReq, signal)),
    );

  async function handleToolCall(
    params: CallToolRequestParams,
    { mcpReq }: ServerContext,
    controller: AbortController,
  ) {
    if (!toolDispatcher.hasTool(agent, params.name, principal, requestId)) {
      toolDispatcher.assertGuardsLoaded();
      const message = `Unknown tool "${truncateCodePoints(params.name, 64)}".`;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, message);
    }
    let approvalRequest: InputRequiredResult | undefined;
    const onInputRequired = (result: InputRequiredResult) => {
      approvalRequest = result;
      controller.abort();
    };
    const envelope = mcpReq.envelope as Record<string, unknown> | undefined;
    const approver = era === "modern"
      ? supportsFormElicitation(envelope?.[CLIENT_CAPABILITIES_META_KEY]) &&
        createRetryApprover(services, exchange, mcpReq, onInputRequired)
      : canElicitInStream(request.headers) &&
        createStreamApprover(services, exchange, server.transport!, mcpReq.id);
    const result = await callTool(services, exchange, params, {
      signal: controller.signal,
      onProgress: createProgressRelay(clock, request, mcpReq),
      approver: canApproveCalls(services.config.auth.tokens, exchange.env.caller) && approver || undefined,
    });
    return approvalRequest ?? result;
  }

  // These replace the handlers of `McpServer`, which serve only what is registered with it.
  server.setRequestHandler("tools/list", () => ({ tools: listTools(services, agent, principal) }));
  server.setRequestHandler(
    "tools/call",
    ({ params }, context) =>
      serveRequest(context, (controller) => handleToolCall(params, context, controller)),
  );
  server.setRequestHandler("resources/list", async (_, context) => ({
    resources: await forwardRequest(context, listResources),
  }));
  server.setRequestHandler("resources/templates/list", async (_, context) => ({
    resourceTemplates: await forwardRequest(context, listTemplates),
  }));
  server.setRequestHandler(
    "resources/read",
    ({ params }, context) => forwardRequest(context, (upstream) => readResource(upstream, params.uri)),
  );
  server.setRequestHandler("prompts/list", async (_, context) => ({
    prompts: await forwardRequest(context, listPrompts),
  }));
  server.setRequestHandler(
    "prompts/get",
    ({ params }, context) => forwardRequest(context, (upstream) => getPrompt(upstream, params)),
  );
  server.setRequestHandler(
    "completion/complete",
    ({ params }, context) => forwardRequest(context, (upstream) => completeArgument(upstream, params)),
  );
  return mcp;
}
