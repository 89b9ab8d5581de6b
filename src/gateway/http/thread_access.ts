/** The checks and conversions that the routes of threads, their files and their versions share. */
import type { Context } from "hono";
import type { ThreadSummary } from "../../sdk/types/messages.ts";
import { findThread, type ThreadMetadata } from "../../storage/threads/threads.ts";
import type { Requester, RunManager } from "../runs/run_manager.ts";
import type { ApiEnv, RouteServices } from "./env.ts";
import { HttpError } from "./responses.ts";
import { isId } from "./thread_requests.ts";

export type ThreadAccess = ReturnType<typeof createThreadAccess>;

export function toThreadSummary({ id, createdAt, updatedAt, title }: ThreadMetadata): ThreadSummary {
  return {
    thread_id: id,
    created_at: new Date(createdAt).toISOString(),
    updated_at: new Date(updatedAt).toISOString(),
    values: { title },
  };
}

export function getRequester({ env }: Context<ApiEnv>): Requester {
  const { principal, preApproved, tokenId } = env.caller;
  return { principal, preApproved, tokenId, requestId: env.requestId };
}

export function createThreadAccess({ db, auth }: RouteServices, runs: RunManager) {
  return {
    /** A stream or an upload can last for hours, and must end when its token or login is revoked. */
    createAccessCheck({ req }: Context<ApiEnv>): () => Promise<boolean> {
      const getRequest = new Request("http://localhost", { headers: [...req.raw.headers] });
      return async () => await auth.authenticate(getRequest, "token_or_cookie") !== undefined;
    },
    /** Throws the same 404 for another user's thread as for a missing one. */
    async getOwnedThread(c: Context<ApiEnv>) {
      const id = c.req.param("id")!;
      const stored = isId(id) && await findThread(db, c.env.caller.principal.userId, id);
      const thread = stored && await runs.cancelIfRevoked(stored, getRequester(c));
      if (!thread) throw new HttpError(404, "Thread not found.");
      return thread;
    },
  };
}
