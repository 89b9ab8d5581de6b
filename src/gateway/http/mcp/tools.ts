/** Converts tools and their results to MCP's shapes. */
import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import type { JsonObject } from "../../../lib/json/parse.ts";
import type { ToolResult } from "../../../sdk/types/middleware.ts";
import type { Principal } from "../../../sdk/types/plugin_api.ts";
import { getHookLayers } from "../../middleware/chain.ts";
import type { McpServices } from "./types.ts";

/** JSON Schema allows `true` or `false` as a property's schema, but a 2025 client rejects the whole list for one. */
function normalizeBooleanSchemas(schema: JsonObject): Tool["inputSchema"] {
  const properties = Object.entries(schema.properties ?? {})
    .map(([name, rule]) => [name, rule === true ? {} : rule || { not: {} }]);
  return {
    ...schema,
    type: "object",
    ...("properties" in schema && { properties: Object.fromEntries(properties) }),
  };
}

export function listTools(
  { toolDispatcher, registry }: McpServices,
  agent: string,
  principal: Principal,
): Tool[] {
  // A result that a hook changes has no `structuredContent`, and a client refuses that if there is an output schema.
  const hasHooks = getHookLayers(registry.catalog, "wrapToolCall").length > 0;
  return toolDispatcher.listTools(agent, principal).map((tool) => ({
    name: tool.name,
    title: tool.title,
    description: tool.description,
    inputSchema: normalizeBooleanSchemas(tool.inputSchema),
    outputSchema: tool.outputSchema && !hasHooks ? normalizeBooleanSchemas(tool.outputSchema) : undefined,
    annotations: { ...tool.annotations, readOnlyHint: tool.readOnly },
  }));
}

export function toCallToolResult({ content, parts, structuredContent, isError }: ToolResult): CallToolResult {
  return { content: parts ?? [{ type: "text", text: content }], structuredContent, isError };
}
