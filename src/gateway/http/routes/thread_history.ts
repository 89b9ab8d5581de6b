/** The routes that export a thread, and that read and restore its earlier versions. */
import type { Context, Hono } from "hono";
import * as z from "zod";
import { createFilePath } from "../../../protocol/thread_files.ts";
import {
  findInterruptedAnswer,
  storeInterruptedAnswer,
} from "../../../storage/threads/interrupted_answers.ts";
import { readMessages, type StoredThread } from "../../../storage/threads/threads.ts";
import { findVersion, readVersionMessages, restoreVersion } from "../../../storage/threads/versions.ts";
import { deriveTitle } from "../../runs/transcript.ts";
import { parseRequest } from "../body.ts";
import { createDownloadResponse } from "../downloads.ts";
import type { ApiEnv, RouteServices } from "../env.ts";
import { createJsonResponse, HttpError, JSON_HEADERS } from "../responses.ts";
import { type ThreadAccess, toThreadSummary } from "../thread_access.ts";
import { encodeTexts, EXPORT_FORMATS, readInBatches, serializeJsonArray } from "../thread_export.ts";
import { isId } from "../thread_requests.ts";

const EXPORT_QUERY = z.object({
  format: z.enum(["md", "json"], '"format" must be md or json.').default("md"),
});

const RESTORE_ERRORS = {
  no_parent: "This version follows a message that is itself in an earlier version. Restore that one first.",
  changed: "This thread has a run, or has just changed. Wait for it or cancel it, and try again.",
};

export function addThreadHistoryRoutes(
  api: Hono<ApiEnv>,
  { db }: RouteServices,
  { getOwnedThread }: ThreadAccess,
) {
  async function* readVisibleMessages(thread: StoredThread) {
    yield* readInBatches((from, end) => readMessages(db, thread.id, from, end));
    const interrupted = await findInterruptedAnswer(db, thread);
    if (interrupted) yield interrupted;
  }

  async function getOwnedVersion(c: Context<ApiEnv>) {
    const thread = await getOwnedThread(c);
    const versionId = c.req.param("version")!;
    const version = isId(versionId) && await findVersion(db, thread.id, versionId);
    if (!version) throw new HttpError(404, "Version not found. It may have been restored already.");
    return { thread, version };
  }

  api.get("/api/threads/:id/export", async (c) => {
    const thread = await getOwnedThread(c);
    const { format } = parseRequest(EXPORT_QUERY, c.req.query());
    const { mediaType, serializeThread } = EXPORT_FORMATS[format];
    const name = createFilePath(
      "",
      `${thread.title.replace(/[/\\]/g, " ") || "conversation"}.${format}`,
      () => false,
    );
    const texts = serializeThread(toThreadSummary(thread), readVisibleMessages(thread));
    return createDownloadResponse({ name, mediaType }, encodeTexts(texts));
  });

  api.get("/api/threads/:id/versions/:version", async (c) => {
    const { version } = await getOwnedVersion(c);
    async function* serializeVersion() {
      yield '{"messages":';
      yield* serializeJsonArray(readInBatches((from, end) => readVersionMessages(db, version.id, from, end)));
      yield "}";
    }
    return new Response(ReadableStream.from(encodeTexts(serializeVersion())), { headers: JSON_HEADERS });
  });

  api.post("/api/threads/:id/versions/:version/restore", async (c) => {
    const { thread, version } = await getOwnedVersion(c);
    await storeInterruptedAnswer(db, thread);
    const title = version.parent_id === ""
      ? deriveTitle(await readVersionMessages(db, version.id, 0, 1))
      : undefined;
    const outcome = await restoreVersion(db, thread, version, title);
    if (outcome !== "restored") throw new HttpError(409, RESTORE_ERRORS[outcome]);
    return createJsonResponse({});
  });
}
