/** Enforces a sandbox's storage, memory and CPU limits from outside it. */
import { basename, join } from "node:path";
import { SYSTEM_CLOCK } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { containsPath } from "../../lib/fs/paths.ts";
import type { Log } from "../../lib/log/log.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import type { HostPaths } from "../config/paths.ts";
import { getUserSandboxRoot } from "../config/user_directories.ts";
import { getDiskQuotas } from "../isolation/sandbox_directory.ts";
import type { SandboxPolicy } from "../policy/sandbox_policy.ts";
import type { GetQuota } from "./disk_quota.ts";
import { createGroupCounterSource, listThreadDirectories } from "./group_counters.ts";
import { selectCounterSource } from "./process_counters.ts";
import { createQuotaWatchers } from "./quota_watchers.ts";
import type { SandboxState } from "./sandbox_state.ts";
import { createUsageMonitor, type MonitoredProcess } from "./usage_monitor.ts";

export function createSandboxLimits(hostPaths: HostPaths, log: Log) {
  const quotaWatchers = createQuotaWatchers();
  const usageMonitor = createUsageMonitor(selectCounterSource(), SYSTEM_CLOCK);
  const groupMonitor = createUsageMonitor(createGroupCounterSource(), SYSTEM_CLOCK);

  return {
    /** Returns the quotas of a sandbox that is about to start in `directory`. Throws if one is exceeded. */
    async checkQuotas(
      { id, name }: PluginSpec,
      policy: SandboxPolicy,
      directory: string,
    ): Promise<GetQuota[]> {
      const quotas = getDiskQuotas(hostPaths, name, policy, basename(directory));
      const exceededQuota = await quotaWatchers.findExceededQuota(id, quotas);
      if (!exceededQuota) return quotas;
      // One path for all users, which keeps the message short.
      const usersRoot = join(getUserSandboxRoot(hostPaths), name);
      const paths = new Set(
        exceededQuota.paths.map((path) => containsPath(usersRoot, path) ? usersRoot : path),
      );
      const hint = `Raise limits.storage_mb, or make room in ${[...paths].join(", ")}.`;
      throw new Error(
        `Its directories contain more than ${policy.limits.storageMb} MB, or an unreadable directory. ${hint}`,
      );
    },

    /** Stops the sandbox `pid` when it exceeds a limit, until `resources` is disposed of. */
    enforceLimits(
      pid: number,
      { spec, stop, cpuLimit }: SandboxState,
      { limits, mcpServer }: SandboxPolicy,
      quotas: GetQuota[],
      resources: DisposableStack,
    ): MonitoredProcess {
      const isCommand = mcpServer?.kind === "command";
      const monitor = resources.use((isCommand ? groupMonitor : usageMonitor).monitorProcess({
        pid,
        limits,
        onLimitExceeded: (limit) => limit === "background_cpu" ? cpuLimit.resolve(true) : stop.abort(limit),
        onError(error) {
          log.error("cannot measure a sandbox, so it is killed", {
            plugin: spec.name,
            error: getErrorMessage(error),
          });
          stop.abort("crashed");
        },
      }));
      resources.use(quotaWatchers.watchQuotas(spec.id, quotas, {
        listTaskDirectories: () =>
          isCommand ? listThreadDirectories(monitor.usage.memberPids) : [`/proc/${pid}`],
        onExceeded: () => stop.abort("storage"),
      }));
      return monitor;
    },
  };
}
