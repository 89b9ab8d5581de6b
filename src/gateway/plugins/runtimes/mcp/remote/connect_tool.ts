/**
 * A server that needs authorization lists no tools to a user who has not connected. This tool stands for them, so
 * that a model can call it and the user is asked to connect.
 */
import { MCP_TOOL_GROUP } from "../../../../../protocol/deployment.ts";
import type { ToolInfo } from "../../../../../protocol/registration/types.ts";
import { getServerToolName } from "../tool_list.ts";

/** It is answered without a request to the server. */
export const CONNECT_TOOL_LOCAL_NAME = "bulkhead/connect";
export const CONNECT_RESULT = {
  content: [{
    type: "text",
    text: "The user is connected, and the server's tools are available from now on.",
  }],
};

export function createConnectTool(serverName: string): ToolInfo {
  return {
    name: getServerToolName(serverName, "connect"),
    localName: CONNECT_TOOL_LOCAL_NAME,
    description: `Asks the user to connect to "${serverName}", whose tools are listed only after that.`,
    inputSchema: { type: "object", properties: {} },
    group: MCP_TOOL_GROUP,
    readOnly: true,
    needsApproval: false,
  };
}
