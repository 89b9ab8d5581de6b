/** Validates usernames, passwords, roles and API tokens. Each check returns an error or `undefined`. */
import { foldCase } from "../../lib/text/case.ts";
import { isWithinLength } from "../../lib/text/length.ts";
import { AccountError } from "./account_errors.ts";

/** The id and the name of the terminal's user. */
export const LOCAL_USER = "local";
export const MAX_USERNAME_LENGTH = 64;
export const MIN_PASSWORD_LENGTH = 8;
export const MAX_TOKEN_DAYS = 3650;
const MAX_PASSWORD_LENGTH = 1024;
const MAX_TOKEN_NAME_LENGTH = 100;
const MAX_ROLE_LENGTH = 200;

const isSingleLine = (text: string, maxLength: number) =>
  text.trim() !== "" && !/[\p{Cc}\p{Cs}]/u.test(text) && isWithinLength(text, maxLength);

/** Names that differ only in case, in Unicode form or by invisible characters are one name. */
export function normalizeUsername(username: string): string {
  return foldCase(username.replace(/\p{DI}/gu, "").normalize("NFKC"));
}

export function getUsernameError(username: string): AccountError | undefined {
  const wellFormed = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}._@+-]*$/u.test(username) && !/\p{DI}/u.test(username);
  if (!wellFormed || !isWithinLength(username, MAX_USERNAME_LENGTH)) {
    return new AccountError("invalid_username", MAX_USERNAME_LENGTH);
  }
  if (normalizeUsername(username) === LOCAL_USER) return new AccountError("username_reserved");
}

export function getPasswordError(password: string): AccountError | undefined {
  if (isWithinLength(password, MIN_PASSWORD_LENGTH - 1)) {
    return new AccountError("password_too_short", MIN_PASSWORD_LENGTH);
  }
  if (!isWithinLength(password, MAX_PASSWORD_LENGTH)) {
    return new AccountError("password_too_long", MAX_PASSWORD_LENGTH);
  }
  // A password input cannot contain a line break.
  if (/[\r\n]/.test(password)) return new AccountError("password_multiline");
}

export function getRoleError(role: string): AccountError | undefined {
  if (!isSingleLine(role, MAX_ROLE_LENGTH) || role !== role.trim()) {
    return new AccountError("invalid_role", MAX_ROLE_LENGTH);
  }
}

export interface TokenRequest {
  name: string;
  /** `null`: it never expires. */
  expiresInDays: number | null;
  preApproved: boolean;
}

export function getTokenRequestError({ name, expiresInDays: days }: TokenRequest): AccountError | undefined {
  if (!isSingleLine(name, MAX_TOKEN_NAME_LENGTH)) {
    return new AccountError("invalid_token_name", MAX_TOKEN_NAME_LENGTH);
  }
  if (days !== null && !(Number.isInteger(days) && days >= 1 && days <= MAX_TOKEN_DAYS)) {
    return new AccountError("invalid_token_expiry", MAX_TOKEN_DAYS);
  }
}
