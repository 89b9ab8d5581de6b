/** Validates the values that middleware sends, and drops their unknown fields. No message quotes a value. */
import * as z from "zod";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { formatSchemaIssue } from "../../lib/json/zod_issue.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import { MAX_ATTACHMENTS } from "../../protocol/thread_files.ts";
import type { AiMessage, Message, ToolCall } from "../../sdk/types/messages.ts";
import type { ModelRequest, ToolResult } from "../../sdk/types/middleware.ts";
import { parsePath } from "../files/paths.ts";
import { createCallId } from "../models/tool_calls.ts";
import { MAX_HOOK_ITEMS } from "./message_batches.ts";
import { MiddlewareError } from "./types.ts";

const MESSAGE_ID_PATTERN = /^[\w.:-]{1,128}$/;
const MAX_STOP_LENGTH = 1000;
const NOT_OBJECT = "must be an object";

/** Stops at the first invalid element. `z.array` would allocate an issue for each of millions. */
function createArraySchema<Element>(elementSchema: z.ZodType<Element>) {
  return z.custom<unknown[]>(Array.isArray, "must be an array").transform((values, context) => {
    const elements: Element[] = [];
    for (const [index, value] of values.entries()) {
      const { data, error } = elementSchema.safeParse(value);
      if (error) {
        const { message, path } = error.issues[0]!;
        context.addIssue({ code: "custom", message, path: [index, ...path] });
        return z.NEVER;
      }
      elements.push(data);
    }
    return elements;
  });
}

const getArrayField = (value: unknown, key: string): unknown[] =>
  isObject(value) && Array.isArray(value[key]) ? value[key] : [];

/** Runs before validation, which takes microseconds for each item and blocks the gateway. */
function assertItemCount(value: unknown): void {
  const messages = getArrayField(value, "messages");
  let itemCount = messages.length + getArrayField(value, "tools").length +
    getArrayField(value, "tool_calls").length;
  for (const message of messages) {
    if (!isObject(message) || itemCount > MAX_HOOK_ITEMS) break;
    itemCount += getArrayField(message, "tool_calls").length;
  }
  if (itemCount > MAX_HOOK_ITEMS) {
    throw new MiddlewareError(`it has more than ${MAX_HOOK_ITEMS} messages, tool calls and tools`);
  }
}

function createParser<Value>(schema: z.ZodType<Value>, rootName: string): (value: unknown) => Value {
  return (value) => {
    assertItemCount(value);
    const { data, error } = schema.safeParse(value);
    if (error) throw new MiddlewareError(formatSchemaIssue(error, rootName).message);
    return data;
  };
}

function omitDefaultFields<Parsed extends Message>(message: Parsed): Parsed {
  if (!message.hidden) delete message.hidden;
  if (message.type === "ai" && !message.tool_calls?.length) delete message.tool_calls;
  return message;
}

function replaceDuplicateIds(messages: Message[]): Message[] {
  const usedIds = new Set<string>();
  for (const message of messages) {
    if (usedIds.has(message.id)) message.id = crypto.randomUUID();
    usedIds.add(message.id);
  }
  return messages;
}

const stringSchema = z.string("must be a string");
const flagSchema = z.boolean("must be a boolean").default(false);
const objectSchema = z.custom<JsonObject>(isObject, NOT_OBJECT);
const callFields = { name: stringSchema, args: objectSchema };
const callIdSchema = stringSchema.nullish().transform((id) => id ?? createCallId());
const messageFields = {
  id: z.unknown().optional().transform((id) =>
    typeof id === "string" && MESSAGE_ID_PATTERN.test(id) ? id : crypto.randomUUID()
  ),
  content: stringSchema,
  hidden: flagSchema,
};
const aiMessageFields = {
  ...messageFields,
  tool_calls: createArraySchema(z.object({ id: callIdSchema, ...callFields }, NOT_OBJECT))
    .refine((calls) => new Set(calls.map(({ id }) => id)).size === calls.length, {
      error: "must have unique ids",
      when: ({ issues }) => issues.length === 0,
    })
    .nullish().transform((calls) => calls ?? []),
};
const attachmentsSchema = z.custom<unknown[]>(
  (value) => Array.isArray(value) && value.length <= MAX_ATTACHMENTS,
  `must be an array of at most ${MAX_ATTACHMENTS} files`,
).pipe(createArraySchema(z.object({
  path: stringSchema.refine((path) => "path" in parsePath(path), "must be a valid path"),
  size: z.number("must be a number"),
  media_type: stringSchema,
}, NOT_OBJECT)));
const messageSchema = z.discriminatedUnion("type", [
  z.object({ ...messageFields, type: z.literal("human"), attachments: attachmentsSchema.optional() }),
  z.object({ ...aiMessageFields, type: z.literal("ai") }),
  z.object({
    ...messageFields,
    type: z.literal("tool"),
    tool_call_id: stringSchema,
    name: stringSchema,
    is_error: flagSchema,
    connection: stringSchema.optional(),
  }),
], { error: ({ code }) => code === "invalid_union" ? "must be human, ai or tool" : NOT_OBJECT });
const messagesSchema = createArraySchema(messageSchema.transform(omitDefaultFields)).transform(
  replaceDuplicateIds,
);

/** Omits `id`, which a `wrapToolCall` hook cannot change. */
export const parseToolCall = createParser<Omit<ToolCall, "id">>(
  z.object(callFields, NOT_OBJECT),
  "a tool call",
);

export const parseToolResult = createParser<ToolResult>(
  z.object({ content: stringSchema, isError: flagSchema, connection: stringSchema.optional() }, NOT_OBJECT),
  "a tool's result",
);

export const parseAiMessage = createParser<AiMessage>(
  z.object(aiMessageFields, NOT_OBJECT).transform((fields) => omitDefaultFields({ ...fields, type: "ai" })),
  "the model's answer",
);

/** Rejects unknown keys, so that a redactor that misspells `messages` fails instead of redacting nothing. */
export const parseStateUpdate = createParser<{ messages?: Message[]; stop?: string }>(
  z.strictObject({
    messages: messagesSchema.optional(),
    stop: stringSchema.transform((stop) => truncateCodePoints(stop, MAX_STOP_LENGTH)).optional(),
  }, {
    error: ({ code }) =>
      code === "unrecognized_keys" ? "the result must be nothing, { messages } or { stop }" : NOT_OBJECT,
  }).nullable().transform((update) => update ?? {}),
  "the result",
);

const requestFields = {
  instructions: stringSchema,
  messages: messagesSchema,
  tools: createArraySchema(
    z.object({ name: stringSchema, description: stringSchema, inputSchema: objectSchema }, NOT_OBJECT),
  ),
};

export const parseModelRequest = createParser<ModelRequest>(
  z.object(requestFields, NOT_OBJECT),
  "the request",
);

/** Rejects unknown keys, as `parseStateUpdate` does. */
export const parseRequestUpdate = createParser<Partial<ModelRequest>>(
  z.strictObject(requestFields, {
    error: ({ code }) =>
      code === "unrecognized_keys" ? "the result may have only instructions, messages and tools" : NOT_OBJECT,
  }).partial(),
  "the result",
);
