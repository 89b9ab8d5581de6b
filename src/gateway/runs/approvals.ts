/** A run's approval requests. Each is stored before it is shown, and closed in the database before its tool runs. */
import { addAbortListener } from "node:events";
import type { ToolCall } from "../../sdk/types/messages.ts";
import type { StoredApproval } from "../../storage/threads/lease.ts";
import type { Journal } from "./journal.ts";

interface PendingApproval {
  approval: StoredApproval;
  decision: PromiseWithResolvers<boolean>;
}

export type Approvals = ReturnType<typeof createApprovals>;

export function createApprovals(stored: StoredApproval[], journal: Journal) {
  const pendingById = new Map<string, PendingApproval>();
  let seq = stored.at(-1)?.seq ?? 0;

  function addApproval(approval: StoredApproval): PendingApproval {
    const pending = { approval, decision: Promise.withResolvers<boolean>() };
    pendingById.set(approval.approval_id, pending);
    return pending;
  }

  function answerApproval(approvalId: string, approved: boolean): void {
    const pending = pendingById.get(approvalId);
    if (!pending) return;
    pendingById.delete(approvalId);
    journal.saveChange({ approvalDecision: [approvalId, approved] });
    // After the approval is closed in the database, no crash can make the call run twice.
    pending.decision.resolve(journal.flushWrites().then(() => approved));
  }

  async function waitForDecision(
    { approval, decision }: PendingApproval,
    signal: AbortSignal,
  ): Promise<boolean> {
    using _abortListener = addAbortListener(signal, () => answerApproval(approval.approval_id, false));
    const approved = await decision.promise;
    return approved && !signal.aborted;
  }

  const resumedByCallId = Map.groupBy(stored.map(addApproval), ({ approval }) => approval.callId);

  return {
    /** `call` is the model's call `callId`, as middleware has rewritten it. */
    requestApproval(callId: string, call: ToolCall, signal: AbortSignal): Promise<boolean> {
      const pending = addApproval({ approval_id: crypto.randomUUID(), call, callId, seq: ++seq });
      journal.saveChange({ approvalRequest: pending.approval });
      return waitForDecision(pending, signal);
    },
    /** Waits for the decisions on the approvals that `callId` requested before the run was resumed, if any. */
    waitForResumedDecisions(callId: string, signal: AbortSignal) {
      const decisions = resumedByCallId.get(callId)?.map(async (pending) => (
        { call: pending.approval.call, approved: await waitForDecision(pending, signal) }
      ));
      return decisions && Promise.all(decisions);
    },
    answerApproval,
    getPendingCallIds: () => [...pendingById.values()].map(({ approval }) => approval.callId),
  };
}
