/** Manages this replica's runs, and routes requests to a thread's run on any replica. Replicas share only the database. */
import { waitForDelay } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { MIB } from "../../lib/units.ts";
import type { GatewayConfig } from "../../protocol/deployment.ts";
import type { RunRequest } from "../../protocol/http/threads.ts";
import { isTokenRevoked } from "../../storage/accounts/credentials.ts";
import { storeInterruptedAnswer } from "../../storage/threads/interrupted_answers.ts";
import { claimThread, type RunStart } from "../../storage/threads/lease.ts";
import { getOwnerStorageBytes } from "../../storage/threads/quota.ts";
import { createRunUpdates } from "../../storage/threads/run_updates.ts";
import {
  findThread,
  getThreadBytes,
  isLeased,
  readOpenApprovals,
  readPause,
  requestCancel,
  saveApprovalDecision,
  type StoredThread,
} from "../../storage/threads/threads.ts";
import { openThreadFiles } from "../files/thread_files.ts";
import type { CallContext } from "../plugins/catalog.ts";
import { createActiveRequests } from "./active_requests.ts";
import type { RunSubscriber } from "./event_publisher.ts";
import { createModelClientCache, findModel } from "./model_selection.ts";
import { followRemoteRun, hasActiveRun, POLL_INTERVAL_MS } from "./remote_runs.ts";
import { launchRun, type NewRun, type Pause, type Run } from "./run.ts";
import {
  deriveRunId,
  hasStartedRun,
  type InputRejection,
  resolveRunInput,
  type RunInput,
} from "./run_request.ts";
import { type RunServices, TOKEN_REVOKED_MESSAGE } from "./types.ts";

/** How long a shutdown waits for runs to finish. */
const DRAIN_TIMEOUT_MS = 10_000;
const DRAIN_POLL_INTERVAL_MS = 20;
const LEASE_POLL_INTERVAL_MS = 50;

export type RunRejection =
  | InputRejection
  | "quota_exceeded"
  | "running"
  | "waiting"
  | "no_model"
  | "unknown_model"
  | "pending_model"
  | "denied_model"
  | "no_agent"
  | "no_tool"
  | "too_many"
  | "too_large"
  | "stopping"
  | "not_open";

/** The owner of the thread that a request is about. */
export type Requester = CallContext & { preApproved: boolean; tokenId?: string };

export type RunManager = ReturnType<typeof createRunManager>;

export function createRunManager(
  dependencies: Omit<RunServices, "getModelClient" | "runUpdates"> & { config: GatewayConfig },
) {
  const { db, config, toolDispatcher, registry, log, clock, authorize } = dependencies;
  const services = {
    ...dependencies,
    getModelClient: createModelClientCache(),
    runUpdates: createRunUpdates(db),
  };
  const localRuns = new Map<string, Run>();
  const activeRequests = createActiveRequests();
  let isStopping = false;
  const openFiles = (threadId: string) => openThreadFiles(db, threadId, config.limits.userStorageMb * MIB);

  function findOpenRun(threadId: string): Run | undefined {
    const run = localRuns.get(threadId);
    return run?.isClosing() ? undefined : run;
  }

  const isPauseRevoked = (pause: unknown) => isTokenRevoked(db, (pause as Pause | undefined)?.task.tokenId);

  async function claimAndLaunchRun(
    thread: StoredThread,
    requester: Requester,
    newRun?: NewRun & RunStart & { runId: string },
  ) {
    const runId = newRun?.runId ?? thread.runId!;
    const claim = await claimThread(db, thread.id, runId, newRun ? "start" : "resume", newRun);
    if (!claim) return;
    const isRevoked = await isPauseRevoked(claim.pause);
    const context = {
      principal: requester.principal,
      requestId: requester.requestId,
      threadId: thread.id,
      runId,
      files: openFiles(thread.id),
    };
    const run = launchRun(services, runId, claim, context, newRun);
    if (isRevoked) run.cancelRun(TOKEN_REVOKED_MESSAGE, "access_revoked");
    localRuns.set(thread.id, run);
    if (!newRun) activeRequests.addRequest(requester);
    run.ended.then(() => {
      activeRequests.removeRequest(requester);
      if (localRuns.get(thread.id) === run) localRuns.delete(thread.id);
    });
    return run;
  }

  /** A lease may belong to a dead replica. Waits until it is renewed, is released or expires. */
  async function waitForLeaseChange(
    first: StoredThread,
    requester: Requester,
  ): Promise<StoredThread | undefined> {
    if (findOpenRun(first.id)) return first;
    let thread: StoredThread | undefined = first;
    while (thread && isLeased(thread) && thread.leaseUntil === first.leaseUntil) {
      await waitForDelay(clock, LEASE_POLL_INTERVAL_MS);
      thread = await findThread(db, requester.principal.userId, first.id);
    }
    return thread;
  }

  /** Ensures that a live replica has leased a paused run. Returns the run if it is on this replica. */
  async function resumeRun(thread: StoredThread, requester: Requester): Promise<Run | undefined> {
    const latest = await waitForLeaseChange(thread, requester);
    if (latest?.paused && !isLeased(latest)) await claimAndLaunchRun(latest, requester);
    return localRuns.get(thread.id);
  }

  function checkRequest(
    { agent, model: modelKey, picked }: RunInput,
    { principal, requestId }: Requester,
  ): RunRejection | undefined {
    if (isStopping) return "stopping";
    if (
      !Object.hasOwn(registry.catalog.agents, agent) ||
      !authorize(principal, "use", { kind: "agent", name: agent }, requestId)
    ) return "no_agent";
    if (picked) {
      return toolDispatcher.hasTool(agent, picked.name, principal, requestId) ? undefined : "no_tool";
    }
    const model = findModel(registry.catalog, { agent, model: modelKey });
    if (model && authorize(principal, "use", { kind: "model", name: model.key }, requestId)) return;
    if (modelKey !== undefined) return "unknown_model";
    if (model) return "denied_model";
    return registry.catalog.agents[agent]!.model ? "pending_model" : "no_model";
  }

  async function tryStartRun(
    thread: StoredThread,
    request: RunRequest,
    requester: Requester,
    subscriber: RunSubscriber,
  ): Promise<RunRejection | undefined> {
    const { idempotency_key: key, last_message_id: clientLastId } = request;
    const runId = key === undefined ? crypto.randomUUID() : deriveRunId(thread.id, key);
    if (key !== undefined && await hasStartedRun(db, thread, runId)) {
      return void joinRun(thread, requester, subscriber);
    }
    const files = openFiles(thread.id);
    const input = await resolveRunInput({ db, files }, thread, request, runId);
    if (typeof input === "string") return input;
    const rejection = checkRequest(input, requester) ??
      (thread.paused
        ? "waiting"
        : await activeRequests.admitRequest(requester, () => getThreadBytes(db, thread.id)));
    if (rejection) return rejection;
    if (await getOwnerStorageBytes(db, thread.id) >= files.quotaBytes) return "quota_exceeded";
    // Waits only for a dead replica's lease to expire. A request is never queued behind a live run.
    const latest = await waitForLeaseChange(thread, requester);
    if (!latest || isLeased(latest) || latest.leaseUntil !== thread.leaseUntil || localRuns.has(thread.id)) {
      return "running";
    }

    await storeInterruptedAnswer(db, latest);
    const { agent, model, picked, userMessage, replacedTurn } = input;
    const approve = requester.preApproved || (config.mode === "headless" ? false : undefined);
    const task = { agent, model, picked, approve, tokenId: requester.tokenId, steps: 0 };
    const run = await claimAndLaunchRun(thread, requester, {
      runId,
      thread,
      selection: picked ? thread : { agent, model: model ?? null },
      replacedTurn,
      task,
      userMessage,
      subscriber,
      needsTranscript: (lastId) =>
        replacedTurn !== undefined || clientLastId !== undefined && clientLastId !== lastId,
    });
    if (!run) return "running";
  }

  function joinLocalRun({ id, title }: StoredThread, subscriber: RunSubscriber): boolean {
    const run = findOpenRun(id);
    run?.addSubscriber(subscriber, title);
    return run !== undefined;
  }

  function joinRun(thread: StoredThread, requester: Requester, subscriber: RunSubscriber): void {
    if (joinLocalRun(thread, subscriber)) return;
    const transferSubscriber = (latest: StoredThread) =>
      isStopping ? (subscriber.close(), true) : joinLocalRun(latest, subscriber);
    followRemoteRun(services, requester.principal.userId, thread, subscriber, transferSubscriber).catch(
      (error) => {
        log.warn("could not follow a run", {
          request_id: requester.requestId,
          error: getErrorMessage(error),
        });
        subscriber.close();
      },
    );
  }

  return {
    /** Starts a run that `subscriber` sees from its first event, or rejects the request. Throws a `MiddlewareError`. */
    async startRun(
      thread: StoredThread,
      request: RunRequest,
      requester: Requester,
      subscriber: RunSubscriber,
    ) {
      toolDispatcher.assertGuardsLoaded();
      const rejection = await tryStartRun(thread, request, requester, subscriber).catch((error) => {
        activeRequests.removeRequest(requester);
        throw error;
      });
      if (rejection) activeRequests.removeRequest(requester);
      return rejection;
    },

    joinRun,

    /**
     * A suspended run has no heartbeat to check its token, so each request for its thread does.
     * Ends the run if the token is revoked, and resolves to the thread's resulting state.
     */
    async cancelIfRevoked(thread: StoredThread, requester: Requester): Promise<StoredThread | undefined> {
      if (!thread.paused || isLeased(thread) || !await isPauseRevoked(await readPause(db, thread.id))) {
        return thread;
      }
      await (await claimAndLaunchRun(thread, requester))?.ended;
      return await findThread(db, requester.principal.userId, thread.id);
    },

    /** Resolves once the thread has no run. */
    async cancelRun(first: StoredThread, requester: Requester): Promise<void> {
      let thread: StoredThread | undefined = first;
      // The replica with the lease may die, or suspend the run, before it reads the request.
      while (thread && thread.runId === first.runId && hasActiveRun(thread)) {
        const run = isLeased(thread) ? localRuns.get(thread.id) : await resumeRun(thread, requester);
        run?.cancelRun();
        await (run?.ended ?? requestCancel(db, thread).then(() => waitForDelay(clock, POLL_INTERVAL_MS)));
        thread = await findThread(db, requester.principal.userId, thread.id);
      }
    },

    /** Passes a decision to the run, which is resumed if it is suspended, or rejects the request. */
    async answerApproval(thread: StoredThread, approvalId: string, approved: boolean, requester: Requester) {
      if (isStopping) return "stopping";
      const openApprovals = await readOpenApprovals(db, thread);
      if (!openApprovals.some(({ approval_id }) => approval_id === approvalId)) return "not_open";
      toolDispatcher.assertGuardsLoaded();
      const run = await resumeRun(thread, requester);
      if (!await saveApprovalDecision(db, thread.id, approvalId, approved)) return "not_open";
      run?.answerApproval(approvalId, approved);
    },

    /** Suspends the runs that wait for approval, waits up to `DRAIN_TIMEOUT_MS` for the others, and then ends them. */
    async drainRuns(timeoutMs = Infinity): Promise<void> {
      isStopping = true;
      for (
        const deadline = clock.now() + Math.min(timeoutMs, DRAIN_TIMEOUT_MS);
        !activeRequests.isEmpty();
        await waitForDelay(clock, DRAIN_POLL_INTERVAL_MS)
      ) {
        for (const run of localRuns.values()) run.releaseThread(clock.now() > deadline);
      }
    },
  };
}
