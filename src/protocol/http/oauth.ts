/** The shapes of `/api/oauth/*`, which the consent page and the account page use. */

/** The authorization endpoint. It serves the workspace's page, which shows the consent screen. */
export const AUTHORIZE_PATH = "/oauth/authorize";

export interface ClientDescription {
  /** Chosen by the client, and not verified. */
  client_name: string;
  /** The host that publishes the client's metadata document; `null` for a client that registered itself. */
  client_host: string | null;
  /** The host that receives the code, with its scheme unless that is HTTP or HTTPS. */
  redirect_host: string;
  /** The one agent whose tools the client may use; `null` for all of `/mcp`. */
  agent: string | null;
}

export interface ConsentRequest extends ClientDescription {
  /** The code goes to a program on the user's device, and any program there can claim the client's name. */
  is_local: boolean;
  /** Why the request cannot be granted. A decision then returns this error to the client. */
  error: string | null;
}

export interface GrantListing extends ClientDescription {
  id: string;
  created_at: string;
  refreshed_at: string;
}
