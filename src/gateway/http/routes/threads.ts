/** The routes of threads and their runs. */
import type { Context, Hono } from "hono";
import { KIB, MIB } from "../../../lib/units.ts";
import { AccountError } from "../../../protocol/http/account_errors.ts";
import type { Thread, ThreadListItem, ThreadVersion } from "../../../protocol/http/threads.ts";
import { findMatch, listThreads } from "../../../storage/threads/search.ts";
import {
  createThread,
  deleteThread,
  getThreadStatus,
  renameThread,
  type StoredThread,
  type ThreadMetadata,
} from "../../../storage/threads/threads.ts";
import { listVersions, type StoredVersion } from "../../../storage/threads/versions.ts";
import { canApproveCalls } from "../../authorization/approval_access.ts";
import { QUOTA_EXCEEDED_MESSAGE } from "../../files/thread_files.ts";
import { createAgentListing } from "../../runs/agent_listing.ts";
import { getLastRun, readThreadView } from "../../runs/remote_runs.ts";
import { MAX_USER_RUNS } from "../../runs/active_requests.ts";
import type { RunManager, RunRejection } from "../../runs/run_manager.ts";
import { NO_MODEL_MESSAGE } from "../../runs/types.ts";
import { parseRequest } from "../body.ts";
import type { ApiEnv, RouteServices } from "../env.ts";
import { checkBudget } from "../../events/budgets.ts";
import { createBudgetResponse } from "../budget_response.ts";
import { createEventStream } from "../event_stream.ts";
import { createResponseBuffers } from "../response_buffer.ts";
import {
  createErrorResponse,
  createJsonResponse,
  createUnauthorizedError,
  HttpError,
  JSON_HEADERS,
} from "../responses.ts";
import { createThreadAccess, getRequester, toThreadSummary } from "../thread_access.ts";
import {
  APPROVAL_REQUEST,
  formatCursor,
  parsePageQuery,
  parseRunRequest,
  RENAME_REQUEST,
  THREAD_QUERY,
} from "../thread_requests.ts";
import { addThreadFileRoutes } from "./thread_files.ts";
import { addThreadHistoryRoutes } from "./thread_history.ts";

const MAX_RUN_BODY_BYTES = 1 * MIB;
const MAX_SMALL_BODY_BYTES = 16 * KIB;
/** A longer response goes through a `ResponseBuffer`, and counts toward its user's limit. */
const MAX_UNBUFFERED_LENGTH = 256 * KIB;

const REJECTION_RESPONSES: Record<RunRejection, [status: number, detail: string]> = {
  running: [409, "This thread already has a run. Wait for it, or cancel it."],
  waiting: [409, "This thread's run waits for an approval. Answer it, or cancel the run."],
  no_model: [503, NO_MODEL_MESSAGE],
  unknown_model: [422, 'No model has that name. GET /api/agent lists them under "models".'],
  pending_model: [503, "This agent's model is at a new host. Restart Bulkhead to use it."],
  denied_model: [
    422,
    'This agent has no model for you. Choose one that GET /api/agent lists under "models".',
  ],
  no_agent: [422, "No agent has that name. GET /api/agent lists them."],
  no_message: [404, 'The thread has no message of yours with the ID in "from_message_id".'],
  nothing_to_retry: [422, "The thread has no message to answer again."],
  no_attachment: [422, 'A path in "attachments" is not a file of this thread. Upload the file first.'],
  quota_exceeded: [413, QUOTA_EXCEEDED_MESSAGE],
  no_tool: [404, "No tool has that name."],
  too_many: [429, `You already have ${MAX_USER_RUNS} runs under way. Wait for one, or cancel it.`],
  too_large: [429, "The threads of your runs under way are too large together. Wait for one, or cancel it."],
  not_open: [404, "This approval is not open. It may have been answered already."],
  stopping: [503, "The server is shutting down. Try again shortly."],
};

function toThreadVersion({ id, parent_id, number, created_at }: StoredVersion): ThreadVersion {
  return {
    version_id: id,
    parent_message_id: parent_id || null,
    number,
    replaced_at: new Date(created_at).toISOString(),
  };
}

/** Hono answers HEAD with a GET route, and throws the body away without cancelling it. */
const isHead = ({ req }: Context<ApiEnv>) => req.raw.method === "HEAD";

export function addThreadRoutes(
  api: Hono<ApiEnv>,
  services: RouteServices,
  runs: RunManager,
): void {
  const openResponseBuffer = createResponseBuffers();

  const { db, registry, authorize, bodyReader } = services;
  const access = createThreadAccess(services, runs);
  const { createAccessCheck, getOwnedThread } = access;
  addThreadFileRoutes(api, services, access);
  addThreadHistoryRoutes(api, services, access);

  /** A body can arrive long after its headers were authenticated, so the credential is checked again. */
  async function readAuthenticatedBody(c: Context<ApiEnv>, maxBytes: number, userId?: string) {
    const isAuthenticated = createAccessCheck(c);
    const body = await bodyReader.readJsonObject(c.req.raw, maxBytes, userId);
    if (!await isAuthenticated()) throw createUnauthorizedError();
    return body;
  }

  const getAgentModel = (agent: string) => registry.catalog.agents[agent]?.model ?? null;

  async function readThread(thread: StoredThread, before?: number): Promise<Thread> {
    const [{ start, messages, ...state }, versions] = await Promise.all([
      readThreadView(db, thread, before),
      listVersions(db, thread.id),
    ]);
    return {
      ...toThreadSummary(thread),
      values: { title: thread.title, messages },
      ...state,
      agent: thread.agent,
      model: thread.model ?? getAgentModel(thread.agent),
      last_run: getLastRun(thread),
      versions: versions.map(toThreadVersion),
      ...(start > 0 && { earlier_messages: start }),
    };
  }

  async function toListItem(head: ThreadMetadata, term: string | undefined): Promise<ThreadListItem> {
    const match = term === undefined ? undefined : await findMatch(db, head.id, term);
    return { ...toThreadSummary(head), status: getThreadStatus(head), match };
  }

  api.get(
    "/api/agent",
    (c) => createJsonResponse(createAgentListing(registry.catalog, authorize, c.env.caller.principal)),
  );

  api.post("/api/threads", async (c) => {
    const head = await createThread(db, c.env.caller.principal.userId);
    if (!head) throw createUnauthorizedError();
    return createJsonResponse(
      {
        ...toThreadSummary(head),
        values: { title: head.title, messages: [] },
        status: "idle",
        approvals: [],
        agent: "default",
        model: getAgentModel("default"),
        last_run: null,
        versions: [],
      } satisfies Thread,
    );
  });

  api.get("/api/threads", async (c) => {
    const { limit, ...filter } = parsePageQuery(c.req.query());
    const { signal } = c.req.raw;
    const heads = await listThreads(db, c.env.caller.principal.userId, limit + 1, filter, signal);
    if (signal.aborted) throw new HttpError(400, "The client disconnected before the response.");
    const cursor = heads.length > limit ? formatCursor(heads[limit - 1]!) : null;
    const items = await Promise.all(heads.slice(0, limit).map((head) => toListItem(head, filter.terms[0])));
    return createJsonResponse({ items, cursor });
  });

  api.get("/api/threads/:id", async (c) => {
    const thread = await getOwnedThread(c);
    const { before } = parseRequest(THREAD_QUERY, c.req.query());
    const text = JSON.stringify(await readThread(thread, before));
    if (text.length <= MAX_UNBUFFERED_LENGTH || isHead(c)) {
      return new Response(text, { headers: JSON_HEADERS });
    }
    const buffer = openResponseBuffer(c.env.caller.principal.userId);
    buffer.write(text);
    buffer.close();
    return new Response(buffer.createBody(), { headers: JSON_HEADERS });
  });

  api.patch("/api/threads/:id", async (c) => {
    const thread = await getOwnedThread(c);
    const { title } = parseRequest(
      RENAME_REQUEST,
      await bodyReader.readJsonObject(c.req.raw, MAX_SMALL_BODY_BYTES),
    );
    await renameThread(db, thread.id, title);
    return createJsonResponse(toThreadSummary({ ...thread, title }));
  });

  api.delete("/api/threads/:id", async (c) => {
    const thread = await getOwnedThread(c);
    await runs.cancelRun(thread, getRequester(c));
    await deleteThread(db, thread.id);
    return createJsonResponse({});
  });

  api.post("/api/threads/:id/runs", async (c) => {
    // The body is read first, so that the thread's state is current even after a slow upload.
    const body = await readAuthenticatedBody(c, MAX_RUN_BODY_BYTES, c.env.caller.principal.userId);
    const thread = await getOwnedThread(c);
    const request = parseRunRequest(body);
    const budgetError = "tool" in request ? undefined : await checkBudget(services, getRequester(c));
    if (budgetError) return createBudgetResponse(budgetError);
    const stream = createEventStream(openResponseBuffer(c.env.caller.principal.userId));
    const rejection = await runs.startRun(thread, request, getRequester(c), stream);
    return rejection
      ? createErrorResponse(...REJECTION_RESPONSES[rejection])
      : stream.createResponse(createAccessCheck(c));
  });

  api.get("/api/threads/:id/events", async (c) => {
    const thread = await getOwnedThread(c);
    if (isHead(c)) return new Response();
    const stream = createEventStream(openResponseBuffer(c.env.caller.principal.userId, true));
    runs.joinRun(thread, getRequester(c), stream);
    return stream.createResponse(createAccessCheck(c));
  });

  api.post("/api/threads/:id/cancel", async (c) => {
    await runs.cancelRun(await getOwnedThread(c), getRequester(c));
    return createJsonResponse({});
  });

  api.post("/api/threads/:id/approvals/:approval", async (c) => {
    const body = await readAuthenticatedBody(c, MAX_SMALL_BODY_BYTES);
    const thread = await getOwnedThread(c);
    const { approved } = parseRequest(APPROVAL_REQUEST, body);
    if (approved && !canApproveCalls(services.config.auth.tokens, c.env.caller)) {
      throw new AccountError("approval_refused");
    }
    const rejection = await runs.answerApproval(thread, c.req.param("approval"), approved, getRequester(c));
    return rejection ? createErrorResponse(...REJECTION_RESPONSES[rejection]) : createJsonResponse({});
  });
}
