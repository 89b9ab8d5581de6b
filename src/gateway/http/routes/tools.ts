/** The default agent's tools, for callers without a thread. */
import type { Hono } from "hono";
import type { ToolDispatcher } from "../../tools/types.ts";
import { createDirectCallContext, DEFAULT_AGENT, MAX_TOOL_BODY_BYTES } from "../direct_tool_call.ts";
import type { ApiEnv, RouteServices } from "../env.ts";
import { createCallResultResponse, createJsonResponse, HttpError } from "../responses.ts";

export function addToolRoutes(
  api: Hono<ApiEnv>,
  { bodyReader }: RouteServices,
  toolDispatcher: ToolDispatcher,
): void {
  api.get("/api/tools", (c) =>
    createJsonResponse(
      toolDispatcher.listTools(DEFAULT_AGENT, c.env.caller.principal).map((tool) => ({
        name: tool.name,
        description: tool.description,
        input_schema: tool.inputSchema,
        output_schema: tool.outputSchema,
        group: tool.group,
        read_only: tool.readOnly,
        needs_approval: tool.needsApproval,
        plugin: tool.plugin,
      })),
    ));

  api.post("/api/tools/:name", async (c) => {
    const name = c.req.param("name");
    toolDispatcher.assertGuardsLoaded();
    if (!toolDispatcher.hasTool(DEFAULT_AGENT, name, c.env.caller.principal, c.env.requestId)) {
      throw new HttpError(404, "Tool is not installed.");
    }
    const args = await bodyReader.readJsonObject(
      c.req.raw,
      MAX_TOOL_BODY_BYTES,
      c.env.caller.principal.userId,
    );
    const result = await toolDispatcher.callTool(
      { id: c.env.requestId, name, args },
      createDirectCallContext(c.env, "http"),
    );
    return createCallResultResponse(
      JSON.stringify({
        content: result.content,
        parts: result.parts,
        structured_content: result.structuredContent,
        is_error: result.isError,
        connection: result.connection,
      }),
    );
  });
}
