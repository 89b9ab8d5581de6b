/** The routes of a thread's files. */
import type { Context, Hono } from "hono";
import * as z from "zod";
import { MIB } from "../../../lib/units.ts";
import { getFileName, MAX_BINARY_FILE_BYTES, UPLOADS_DIRECTORY } from "../../../protocol/thread_files.ts";
import { deleteThreadFile } from "../../../storage/threads/files.ts";
import { getOwnerStorageBytes } from "../../../storage/threads/quota.ts";
import { parsePath } from "../../files/paths.ts";
import { openThreadFiles, ThreadFileError } from "../../files/thread_files.ts";
import { parseRequest } from "../body.ts";
import { createDownloadResponse } from "../downloads.ts";
import type { ApiEnv, RouteServices } from "../env.ts";
import { createJsonResponse, createUnauthorizedError, HttpError } from "../responses.ts";
import type { ThreadAccess } from "../thread_access.ts";

const INVALID_NAME = '"name" must be the name of the file, of at most 1000 characters.';
const UPLOAD_QUERY = z.object({
  name: z.string(INVALID_NAME).regex(/\S/, INVALID_NAME).max(1000, INVALID_NAME),
});
const PATH_QUERY = z.object({ path: z.string('"path" must be the path of a file of the thread.') });

const createNotFoundError = () => new HttpError(404, "The thread has no file with that path.");

function getRequestedPath(c: Context<ApiEnv>): string {
  const parsed = parsePath(parseRequest(PATH_QUERY, c.req.query()).path);
  if ("error" in parsed) throw new HttpError(422, parsed.error);
  return parsed.path;
}

function rethrowAsHttpError(error: unknown): never {
  if (!(error instanceof ThreadFileError)) throw error;
  throw new HttpError(error.reason === "thread_deleted" ? 404 : 413, error.message);
}

export function addThreadFileRoutes(
  api: Hono<ApiEnv>,
  { db, config, bodyReader }: RouteServices,
  { getOwnedThread, createAccessCheck }: ThreadAccess,
): void {
  const openFiles = (threadId: string) => openThreadFiles(db, threadId, config.limits.userStorageMb * MIB);

  async function uploadFile(c: Context<ApiEnv>) {
    const { id } = await getOwnedThread(c);
    const { name } = parseRequest(UPLOAD_QUERY, c.req.query());
    const files = openFiles(id);
    const declaredBytes = Number(c.req.header("content-length") ?? 0);
    if (declaredBytes > MAX_BINARY_FILE_BYTES) throw new ThreadFileError("too_large");
    if (await getOwnerStorageBytes(db, id) + declaredBytes > files.quotaBytes) {
      throw new ThreadFileError("quota_exceeded");
    }
    const isAuthenticated = createAccessCheck(c);
    async function* authenticateAtEnd(chunks: AsyncIterable<Uint8Array>) {
      yield* chunks;
      if (!await isAuthenticated()) throw createUnauthorizedError();
    }
    return await bodyReader.streamBody(
      c.req.raw,
      declaredBytes || MAX_BINARY_FILE_BYTES,
      c.env.caller.principal.userId,
      (chunks) => files.saveFile(UPLOADS_DIRECTORY, name, authenticateAtEnd(chunks)),
    );
  }

  api.post("/api/threads/:id/files", (c) => uploadFile(c).then(createJsonResponse, rethrowAsHttpError));

  api.get("/api/threads/:id/files", async (c) => {
    const { id } = await getOwnedThread(c);
    return createJsonResponse({ items: await openFiles(id).listFiles() });
  });

  api.get("/api/threads/:id/files/content", async (c) => {
    const { id } = await getOwnedThread(c);
    const file = await openFiles(id).openFile(getRequestedPath(c));
    if (!file) throw createNotFoundError();
    const download = { name: getFileName(file.path), mediaType: file.media_type, size: file.size };
    return createDownloadResponse(download, file.readChunks());
  });

  api.delete("/api/threads/:id/files", async (c) => {
    const { id } = await getOwnedThread(c);
    if (!await deleteThreadFile(db, id, getRequestedPath(c))) throw createNotFoundError();
    return createJsonResponse({});
  });
}
