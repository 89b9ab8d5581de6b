import * as z from "zod";
import { KIB } from "../../lib/units.ts";
import { AccountError } from "../../protocol/http/account_errors.ts";
import { type BodyReader, parseRequest } from "../http/body.ts";
import type { Caller } from "../http/env.ts";

const MAX_FORM_BYTES = 32 * KIB;

export const FORM_STRING = z.string({ error: ({ path }) => `"${String(path?.[0])}" must be a string.` });
export const KEEP_TOKENS = z.boolean('"keep_tokens" must be true or false.').default(false);

export async function readForm<Form>(bodyReader: BodyReader, request: Request, schema: z.ZodType<Form>) {
  return parseRequest(schema, await bodyReader.readJsonObject(request, MAX_FORM_BYTES));
}

/** A credential created with a leaked token would remain valid after that token is revoked. */
export function requireLogin({ loginId }: Caller): string {
  if (!loginId) throw new AccountError("login_required");
  return loginId;
}
