/** `/mcp` has the default agent's tools, and `/mcp/AGENT` another's. The edge has checked the token, Host and Origin. */
import type { Hono } from "hono";
import { DEFAULT_AGENT } from "../direct_tool_call.ts";
import type { ApiEnv } from "../env.ts";
import type { McpEndpoint } from "../mcp/endpoint.ts";
import type { McpServices } from "../mcp/types.ts";
import { HttpError } from "../responses.ts";

export function addMcpRoutes(api: Hono<ApiEnv>, services: McpServices): void {
  const { registry, authorize } = services;
  let endpoint: McpEndpoint | undefined;

  /** The SDK is imported on the first request, because that takes longer than the rest of the gateway's start. */
  const handleRequest: McpEndpoint = (request, env, agent) =>
    endpoint?.(request, env, agent) ?? import("../mcp/endpoint.ts").then(({ createMcpEndpoint }) => {
      endpoint ??= createMcpEndpoint(services);
      return endpoint(request, env, agent);
    });

  for (const path of ["/mcp", "/mcp/"]) {
    api.all(path, ({ req, env }) => handleRequest(req.raw, env, DEFAULT_AGENT));
  }
  api.all("/mcp/:agent", ({ req, env }) => {
    const name = req.param("agent");
    const isAvailable = Object.hasOwn(registry.catalog.agents, name) &&
      authorize(env.caller.principal, "use", { kind: "agent", name }, env.requestId);
    if (!isAvailable) throw new HttpError(404, "Agent not found.");
    return handleRequest(req.raw, env, name);
  });
}
