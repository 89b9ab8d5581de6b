/** The errors of accounts. A code is stable, and the workspace translates by it. */

/** `value` is the number that the message states, if it has one. */
export const ACCOUNT_ERROR_MESSAGES = {
  invalid_username: (value: number) =>
    `A username has 1 to ${value} letters, digits and any of ". _ @ + -", and starts with a letter or a digit.`,
  username_reserved: () => 'The username "local" is reserved for the terminal.',
  username_taken: () => "That username is taken.",
  password_too_short: (value: number) => `A password has at least ${value} characters.`,
  password_too_long: (value: number) => `A password has at most ${value} characters.`,
  password_multiline: () => "A password is a single line.",
  invalid_login: () => "Wrong username or password.",
  wrong_password: () => "The current password is wrong.",
  no_password: () => "This account uses single sign-on, and has no password here.",
  password_login_off: () => "Password sign-in is turned off on this server.",
  too_many_attempts: (value: number) =>
    `Too many wrong passwords. Try again in ${Math.ceil(value / 60)} min.`,
  too_many_sign_ins: () => "Too many sign-ins at once. Try again shortly.",
  invalid_csrf_token: () => "The X-CSRF-Token header must equal the csrf_token cookie.",
  invalid_setup_link: () =>
    "This set-up link is wrong, used or expired. Until an admin exists, each start prints a new one.",
  invalid_password_link: () => "This link is wrong, used or expired. Ask an administrator for a new one.",
  login_required: () => 'A token cannot create tokens or links. Sign in, or run "bulkhead tokens create".',
  invalid_token_name: (value: number) => `A token's name is one line of 1 to ${value} characters.`,
  invalid_token_expiry: (value: number) => `A token expires after a whole number of days from 1 to ${value}.`,
  pre_approval_refused: () => "auth.tokens.pre_approved does not allow this user a pre-approved token.",
  approval_refused: () =>
    "auth.tokens.pre_approved does not allow this user's tokens to approve a call. Approve it in the workspace.",
  too_many_tokens: (value: number) => `An account has at most ${value} API tokens. Revoke one first.`,
  invalid_role: (value: number) =>
    `A role is one line of 1 to ${value} characters, with no space at either end.`,
  too_many_roles: (value: number) => `An account has at most ${value} granted roles.`,
  provider_role: () => "That role comes from the identity provider. Remove it there.",
  last_admin: () => "This is the only admin who can sign in. Make another user an admin first.",
  user_not_found: () => "There is no such user. They may have been removed.",
  account_changed: () => "The account was changed at the same moment. Try again.",
  account_disabled: () => "This account is disabled. Ask an administrator.",
  account_removed: () => "This account was removed. An administrator can allow it to sign in again.",
  sso_expired: () =>
    "This sign-in took too long, or began in another browser or at another address. Start again.",
  sso_cancelled: () => "The sign-in was cancelled, or the identity provider does not allow it.",
  sso_failed: () => "The identity provider did not complete the sign-in. The server's log has the reason.",
};

export type AccountErrorCode = keyof typeof ACCOUNT_ERROR_MESSAGES;

export class AccountError extends Error {
  constructor(readonly code: AccountErrorCode, readonly value?: number) {
    super(ACCOUNT_ERROR_MESSAGES[code](value ?? 0));
  }
}

/** Throws the result of a check in `account_rules.ts`, if it is an error. */
export function throwIfInvalid(error: AccountError | undefined): void {
  if (error) throw error;
}
