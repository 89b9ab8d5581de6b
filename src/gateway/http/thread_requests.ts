/** The bodies and query parameters of the thread routes. */
import * as z from "zod";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { isWithinLength } from "../../lib/text/length.ts";
import { parseSearchTerms } from "../../lib/text/search_folding.ts";
import type { RunRequest } from "../../protocol/http/threads.ts";
import { MAX_ATTACHMENTS } from "../../protocol/thread_files.ts";
import type { ThreadMetadata } from "../../storage/threads/threads.ts";
import { parseRequest } from "./body.ts";
import { HttpError } from "./responses.ts";

const MAX_MESSAGE_LENGTH = 200_000;
const MAX_TITLE_LENGTH = 200;
const DEFAULT_PAGE_THREADS = 50;
const MAX_PAGE_THREADS = 200;
const MAX_QUERY_LENGTH = 200;
const MAX_QUERY_TERMS = 16;

/** Whether `text` has the format of a thread id. Other values are rejected without a query. */
export const isId = (text: string) => /^[0-9a-f-]{36}$/.test(text);

function createTextSchema(key: string, maxLength: number) {
  const message = `"${key}" must be text, and not empty.`;
  return z.string(message).regex(/\S/, message)
    .refine((text) => isWithinLength(text, maxLength), `"${key}" is longer than ${maxLength} characters.`);
}

function createIdSchema(key: string) {
  const message = `"${key}" must have 1 to 128 letters, digits and _ . : -`;
  return z.string(message).regex(/^[\w.:-]{1,128}$/, message);
}

const omitNull = <Value>(value: Value) => value ?? undefined;

const RUN_OPTIONS = z.object({
  idempotency_key: createIdSchema("idempotency_key").nullish().transform(omitNull),
  last_message_id: createIdSchema("last_message_id").nullish(),
});
const SELECTING_RUN = RUN_OPTIONS.extend({
  agent: z.string('"agent" must be the name of an agent.').nullish().transform(omitNull),
  model: z.string('"model" must be the name of a model.').nullish(),
});
const RETRY_RUN = SELECTING_RUN.extend({ retry: z.literal(true, '"retry" must be true.') });
const INVALID_ATTACHMENTS = `"attachments" must be a list of at most ${MAX_ATTACHMENTS} paths.`;
const MESSAGE_RUN = SELECTING_RUN.extend({
  message: createTextSchema("message", MAX_MESSAGE_LENGTH),
  attachments: z.custom<unknown[]>(
    (paths) => Array.isArray(paths) && paths.length <= MAX_ATTACHMENTS,
    INVALID_ATTACHMENTS,
  )
    .pipe(z.array(z.string(INVALID_ATTACHMENTS))).nullish().transform(omitNull),
  from_message_id: createIdSchema("from_message_id").nullish().transform(omitNull),
});
/** A message with attachments needs no text. */
const ATTACHMENTS_RUN = MESSAGE_RUN.extend({ message: z.string().trim().default("") });
const INVALID_TOOL = '"tool" must hold a "name", and an object as "args".';
const TOOL_CALL = z.object({
  name: z.string(INVALID_TOOL),
  args: z.custom<JsonObject>(isObject, INVALID_TOOL).default({}),
}, INVALID_TOOL);

function assertAbsent(body: JsonObject, keys: string[], otherKey: string): void {
  const key = keys.find((key) => body[key] !== undefined);
  if (key) throw new HttpError(422, `Send "${key}" or "${otherKey}", not both.`);
}

export function parseRunRequest(body: JsonObject): RunRequest {
  const messageKeys = ["message", "attachments", "from_message_id"];
  if (body.tool !== undefined) {
    assertAbsent(body, [...messageKeys, "retry"], "tool");
    return { ...parseRequest(RUN_OPTIONS, body), tool: parseRequest(TOOL_CALL, body.tool) };
  }
  if (body.retry) {
    assertAbsent(body, messageKeys, "retry");
    return parseRequest(RETRY_RUN, body);
  }
  const { message = "", attachments } = body;
  const hasOnlyFiles = Array.isArray(attachments) && attachments.length > 0 && typeof message === "string" &&
    !/\S/.test(message);
  return parseRequest(hasOnlyFiles ? ATTACHMENTS_RUN : MESSAGE_RUN, body);
}

export const RENAME_REQUEST = z.object({ title: createTextSchema("title", MAX_TITLE_LENGTH).trim() });
export const APPROVAL_REQUEST = z.object({ approved: z.boolean('"approved" must be true or false.') });

export const THREAD_QUERY = z.object({
  before: z.string().regex(/^\d{1,9}$/, '"before" must be the "earlier_messages" of a later page.')
    .transform(Number).optional(),
});

export const formatCursor = ({ updatedAt, id }: ThreadMetadata) => `${updatedAt}.${id}`;

function createTimeSchema(key: string) {
  const message = `"${key}" must be an ISO 8601 date, or a time with its offset.`;
  return z.union([z.iso.date(message), z.iso.datetime({ offset: true, error: message })], message)
    .transform(Date.parse).optional();
}

const INVALID_LIMIT = `"limit" must be a whole number from 1 to ${MAX_PAGE_THREADS}.`;
const PAGE_QUERY = z.object({
  limit: z.string().regex(/^[1-9]\d*$/, INVALID_LIMIT).transform(Number)
    .refine((limit) => limit <= MAX_PAGE_THREADS, INVALID_LIMIT).default(DEFAULT_PAGE_THREADS),
  cursor: z.string().regex(/^$|^\d{1,15}\.[0-9a-f-]{36}$/, '"cursor" must be one that an earlier page gave.')
    .default(""),
  q: z.string().refine(
    (q) => isWithinLength(q, MAX_QUERY_LENGTH),
    `"q" is longer than ${MAX_QUERY_LENGTH} characters.`,
  )
    .default("").transform(parseSearchTerms)
    .refine((terms) => terms.length <= MAX_QUERY_TERMS, `"q" has more than ${MAX_QUERY_TERMS} words.`),
  since: createTimeSchema("since"),
  until: createTimeSchema("until"),
});

export function parsePageQuery(query: unknown) {
  const { limit, cursor, q: terms, since, until } = parseRequest(PAGE_QUERY, query);
  const [updatedAt, id] = cursor.split(".");
  return { limit, terms, since, until, after: id ? { updatedAt: Number(updatedAt), id } : undefined };
}
