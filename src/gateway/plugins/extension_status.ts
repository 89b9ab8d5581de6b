import type { ExtensionStatus, ProcessListing } from "../../protocol/http/extension_status.ts";
import type { LauncherApi, ProcessReport } from "../../protocol/ipc/control.ts";
import { getUsernames } from "../../storage/accounts/users.ts";
import type { Database } from "../../storage/database.ts";
import type { ManagedPlugin } from "./managed_plugin.ts";

function toProcessListing(report: ProcessReport, usernames: Map<string, string>): ProcessListing {
  const { instance, pid, userId, memoryBytes, cpuPercent, cpuSeconds } = report;
  return {
    instance,
    pid,
    user_id: userId ?? null,
    username: userId === undefined ? null : usernames.get(userId) ?? null,
    memory_bytes: memoryBytes,
    cpu_percent: Math.round(cpuPercent * 10) / 10,
    cpu_seconds: cpuSeconds,
  };
}

export function sumMemoryBytes(reports: ProcessReport[]): number {
  return reports.reduce((total, { memoryBytes }) => total + memoryBytes, 0);
}

/** Joins each plugin's listing with the launcher's measurements of its processes. */
export async function listExtensionStatuses(
  plugins: readonly ManagedPlugin[],
  launcher: LauncherApi,
  db: Database,
): Promise<ExtensionStatus[]> {
  const [reports, kernel] = await Promise.all([launcher.listProcesses(), launcher.getKernelStatus()]);
  const usernames = await getUsernames(db, reports.flatMap(({ userId }) => userId ?? []));
  const reportsByPlugin = Map.groupBy(reports, ({ plugin }) => plugin);
  return plugins.map((plugin) => {
    const pluginReports = reportsByPlugin.get(plugin.spec.name);
    return {
      ...plugin.getListing(),
      memory_bytes: pluginReports ? sumMemoryBytes(pluginReports) : null,
      processes: pluginReports?.map((report) => toProcessListing(report, usernames)) ?? [],
      kernel,
    };
  });
}
