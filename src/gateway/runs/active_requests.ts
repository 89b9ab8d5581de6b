/** The requests that have a run on this replica or are starting one, and each user's limits on them. */
import { MIB } from "../../lib/units.ts";
import type { CallContext } from "../plugins/catalog.ts";

/** The maximum number of runs of one user on one replica. */
export const MAX_USER_RUNS = 256;
/** The maximum total size of those runs' threads at their start. A run keeps its thread in memory. */
const MAX_USER_BYTES = 64 * MIB;

export function createActiveRequests() {
  /** For each user, the size of each request's thread if it was measured, or else 0. */
  const sizesByUser = new Map<string, Map<CallContext, number>>();

  function addRequest(request: CallContext, threadBytes = 0): Map<CallContext, number> {
    return sizesByUser.getOrInsertComputed(request.principal.userId, () => new Map())
      .set(request, threadBytes);
  }

  return {
    addRequest,
    /** Counts `request` toward its user's limits. A user's only run is admitted at any size. */
    async admitRequest(request: CallContext, getThreadBytes: () => Promise<number>) {
      if ((sizesByUser.get(request.principal.userId)?.size ?? 0) >= MAX_USER_RUNS) return "too_many";
      if (addRequest(request).size === 1) return;
      const sizes = addRequest(request, await getThreadBytes());
      if (sizes.values().reduce((sum, bytes) => sum + bytes) > MAX_USER_BYTES) return "too_large";
    },
    removeRequest(request: CallContext): void {
      const sizes = sizesByUser.get(request.principal.userId);
      sizes?.delete(request);
      if (sizes?.size === 0) sizesByUser.delete(request.principal.userId);
    },
    isEmpty: () => sizesByUser.size === 0,
  };
}
