import type { AccountError, AccountErrorCode } from "../../protocol/http/account_errors.ts";
import { createJsonResponse } from "../http/responses.ts";

/** Any other code is 422. */
const STATUSES: Partial<Record<AccountErrorCode, number>> = {
  sso_expired: 400,
  invalid_login: 401,
  account_disabled: 403,
  account_removed: 403,
  approval_refused: 403,
  invalid_csrf_token: 403,
  invalid_password_link: 403,
  invalid_setup_link: 403,
  login_required: 403,
  no_password: 403,
  password_login_off: 403,
  pre_approval_refused: 403,
  sso_cancelled: 403,
  wrong_password: 403,
  user_not_found: 404,
  account_changed: 409,
  last_admin: 409,
  provider_role: 409,
  too_many_tokens: 409,
  username_taken: 409,
  too_many_attempts: 429,
  sso_failed: 502,
  too_many_sign_ins: 503,
};

export const getAccountErrorStatus = ({ code }: AccountError): number => STATUSES[code] ?? 422;

export function createAccountErrorResponse(error: AccountError): Response {
  const { message: detail, code, value } = error;
  const status = getAccountErrorStatus(error);
  const headers = status === 429 || status === 503 ? { "retry-after": String(value ?? 1) } : undefined;
  return createJsonResponse({ detail, code, value }, status, headers);
}
