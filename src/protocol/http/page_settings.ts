import type { AccountErrorCode } from "./account_errors.ts";

/** What the gateway tells the workspace in the page's `bulkhead-settings` meta tag, as URL-encoded JSON. */
export interface PageSettings {
  /** The path of `public_url`, or "". */
  prefix: string;
  /** The origin of `public_url`. A page opened at one of `corsOrigins` calls the API there, and not at its own. */
  gatewayOrigin?: string;
  corsOrigins: string[];
  /** Present if the page is the response to a single sign-on that failed. */
  signInFailure?: SignInFailure;
  /** Present if the page is the response to an authorization of a connection that failed. */
  connectionFailure?: ConnectionFailure;
}

export type PageFailure = Pick<PageSettings, "signInFailure" | "connectionFailure">;

export interface ConnectionFailure {
  status: number;
  /** In English. */
  detail: string;
  /** The URL of the page on which the user started. */
  backUrl: string;
}

export interface SignInFailure {
  code: AccountErrorCode;
  requestId: string;
  /** The URL of the page that the user first asked for. */
  next: string;
}
