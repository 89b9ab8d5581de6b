import type { PluginSpec } from "../../protocol/deployment.ts";
import type { MonitoredProcess } from "./usage_monitor.ts";

export interface SandboxState {
  spec: PluginSpec;
  userId?: string;
  secret: PromiseWithResolvers<string>;
  /** Its reason is an `ExitReason`. */
  stop: AbortController;
  cpuLimit: PromiseWithResolvers<boolean>;
  /** The last lines that an MCP server wrote to its standard error. */
  lastOutput: string[];
  /** Set once it is spawned. */
  process?: { pid: number; monitor: MonitoredProcess };
}
