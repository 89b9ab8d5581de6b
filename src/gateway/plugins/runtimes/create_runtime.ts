import type { PluginRuntime, RuntimeOptions } from "../plugin_runtime.ts";
import { type SandboxEnvironment, SandboxProcess } from "./deno/sandbox_process.ts";
import { McpRuntime } from "./mcp/mcp_runtime.ts";
import { HttpTransport, type RemoteEnvironment } from "./mcp/remote/http_transport.ts";
import { StdioTransport } from "./mcp/stdio_transport.ts";

/** Creates one process of a Deno plugin or of an MCP server, and does not start it. */
export function createRuntime(
  options: RuntimeOptions,
  environment: SandboxEnvironment & RemoteEnvironment,
): PluginRuntime {
  if (!options.spec.mcpServer) return new SandboxProcess(options, environment);
  const Transport = options.spec.mcpServer.kind === "url" ? HttpTransport : StdioTransport;
  return new McpRuntime(options, new Transport(options, environment), environment.clock);
}
