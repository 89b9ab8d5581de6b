/** `audit --user`. The launcher lists the resources, and a child process, which reads the user's roles, decides. */
import type { Config } from "../../launcher/config/load_config.ts";
import type { Plan } from "../../launcher/plan_deployment.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import { readLoadState } from "../../launcher/reload/load_state.ts";
import type { UserAccessRequest } from "../tasks/user_access_main.ts";

/** Resolves to the exit code. The request has names and rules only, and none of the config's secrets. */
export function printUserAccess(
  config: Config,
  { deployment }: Plan,
  name: string,
  isJson: boolean,
): Promise<number> {
  const loadState = readLoadState(config.hostPaths);
  const request: UserAccessRequest = {
    name,
    isJson,
    tokenPolicy: config.auth.tokens,
    rules: {
      pluginAccess: deployment.pluginAccess,
      agents: deployment.agents,
      models: deployment.models.map(({ key, access }) => ({ key, access })),
    },
    plugins: deployment.plugins.map(({ name, dataKey, permissions, mcpServer }) => {
      const outcome = loadState?.get(dataKey);
      const hasLoaded = outcome && (!outcome.failed || outcome.tools.length > 0);
      return {
        name,
        isMcpServer: mcpServer !== undefined,
        tools: hasLoaded ? outcome.tools : null,
        connections: permissions.connections,
        triggers: permissions.triggers,
      };
    }),
  };
  return runStorageTask(config, new URL("../tasks/user_access_main.ts", import.meta.url), request);
}
