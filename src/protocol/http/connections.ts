/** The shapes of `/api/connections`, and the rule for a credential's value. */

/** Relative to `public_url`. */
export const CONNECTIONS_PAGE_PATH = "/workspace/connections";
const MAX_CREDENTIAL_LENGTH = 16 * 1024;

/**
 * `reconnect`: the provider refused to renew the token. `consent`: every origin was added after the credential was
 * saved. `unreadable`: the server's secret key is not the one that encrypted it.
 */
export type ConnectionState = "connected" | "missing" | "reconnect" | "consent" | "unreadable";

/** A row of `GET /api/connections`. It never has the credential. */
export interface ConnectionListing {
  name: string;
  title: string;
  scope: "per_user" | "shared";
  type: "secret" | "oauth2";
  /** Whether `state` is `connected`. */
  connected: boolean;
  state: ConnectionState;
  plugins: string[];
  origins: string[];
  /** Those of `origins` that were added after the credential was saved. They do not get it until the user agrees. */
  pending_origins: string[];
  /** Whether the caller may save and remove the credential. */
  editable: boolean;
  /** ISO 8601. `null` if no credential is stored. */
  updated_at: string | null;
}

/** Why `value`, which has been trimmed, cannot be a credential. The message never quotes it. */
export function getCredentialError(value: string): string | undefined {
  if (value === "") return "The secret is empty.";
  if (value.length > MAX_CREDENTIAL_LENGTH) {
    return `The secret is longer than ${MAX_CREDENTIAL_LENGTH} characters.`;
  }
  if (/[\r\n\u2028\u2029]/.test(value)) return "The secret has a line break inside it. Paste it as one line.";
  const index = value.search(/[^ -~]/);
  if (index >= 0) {
    return `Character ${index + 1} of the secret is not printable ASCII, so it cannot be sent in a request.`;
  }
}
