import { canShareStore, listRegistrationGrants } from "../../../../protocol/deployment.ts";
import type { LoadRequest } from "../../../../protocol/ipc/messages.ts";
import { getUserDirectory } from "../../../../protocol/user_directories.ts";
import type { RuntimeOptions } from "../../plugin_runtime.ts";

/** Selects the parts of a plugin's spec that its sandbox receives. */
export function createLoadRequest(
  { spec, userId, withAssets }: RuntimeOptions,
  { cwd, mode }: Pick<LoadRequest, "cwd" | "mode">,
): LoadRequest {
  return {
    entries: spec.entries,
    config: spec.config,
    dataDir: spec.dataDir && getUserDirectory(spec.dataDir, userId),
    isolation: spec.isolation,
    hasSharedStore: canShareStore(spec),
    grants: listRegistrationGrants(spec.permissions),
    connections: spec.permissions.connections,
    timeoutSeconds: spec.limits.timeoutSeconds,
    cwd,
    mode,
    sendAssets: withAssets,
  };
}
