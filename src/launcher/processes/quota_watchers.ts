import { measureDeletedFiles } from "./deleted_files.ts";
import { type GetQuota, isQuotaExceeded, type Quota, watchQuota } from "./disk_quota.ts";

const DELETED_FILES_POLL_MS = 2000;

interface QuotaListener {
  /** The directories in /proc that have the sandbox's file descriptors. */
  listTaskDirectories(): string[];
  onExceeded(): void;
}

/** The first of `quotas`, which is the data's, with the deleted files that `listeners` hold open. */
function includeDeletedFiles(quotas: GetQuota[], listeners: Set<QuotaListener>): GetQuota {
  const measureUnlistedBytes = () =>
    measureDeletedFiles(
      [...listeners].flatMap((listener) => listener.listTaskDirectories()),
      quotas.flatMap((getQuota) => getQuota().paths),
    );
  return () => ({ ...quotas[0]!(), pollMs: DELETED_FILES_POLL_MS, measureUnlistedBytes });
}

/** Measures the directories of each plugin version once, however many processes it has. */
export function createQuotaWatchers() {
  /** By `PluginSpec.id`, while the version has a process and is within its quotas. */
  const watchers = new Map<string, { listeners: Set<QuotaListener>; timers: DisposableStack }>();

  function startWatcher(id: string, quotas: GetQuota[]) {
    const watcher = { listeners: new Set<QuotaListener>(), timers: new DisposableStack() };
    watcher.timers.defer(() => watchers.delete(id));
    for (const getQuota of [...quotas, includeDeletedFiles(quotas, watcher.listeners)]) {
      watcher.timers.use(watchQuota(getQuota, () => {
        watcher.timers.dispose();
        for (const listener of watcher.listeners) listener.onExceeded();
      }));
    }
    return watcher;
  }

  return {
    /** The check before a start. It measures nothing while a watcher does. */
    async findExceededQuota(id: string, quotas: GetQuota[]): Promise<Quota | undefined> {
      if (watchers.has(id)) return undefined;
      for (const getQuota of quotas) {
        const quota = getQuota();
        if (await isQuotaExceeded(quota)) return quota;
      }
    },
    /** Calls `listener.onExceeded` when one of `quotas` is exceeded, unless the result is disposed of first. */
    watchQuotas(id: string, quotas: GetQuota[], listener: QuotaListener): Disposable {
      const { listeners, timers } = watchers.getOrInsertComputed(id, () => startWatcher(id, quotas));
      listeners.add(listener);
      return {
        [Symbol.dispose]() {
          listeners.delete(listener);
          if (listeners.size === 0) timers.dispose();
        },
      };
    },
  };
}
