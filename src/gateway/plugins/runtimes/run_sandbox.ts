import { getErrorMessage } from "../../../lib/errors.ts";
import { createRedactor } from "../../../lib/text/redaction.ts";
import type { LauncherApi } from "../../../protocol/ipc/control.ts";
import type { RuntimeOptions } from "../plugin_runtime.ts";
import type { ShutdownReason } from "../shutdown_reason.ts";

/** Resolves once the process has ended, or has failed to start. A caller that killed it has a more exact reason. */
export async function runSandbox(
  launcher: LauncherApi,
  { spec, userId }: RuntimeOptions,
  { instance, secret }: { instance: number; secret: string },
): Promise<ShutdownReason> {
  try {
    const exitReason = await launcher.runSandbox(spec.id, instance, secret, userId);
    // The gateway also has a process stopped when its connection has closed.
    return { kind: exitReason === "stopped" ? "disconnected" : exitReason };
  } catch (error) {
    return { kind: "spawn_failed", message: createRedactor(spec.secrets)(getErrorMessage(error)) };
  }
}
