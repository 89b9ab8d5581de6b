import { type PluginListing, VIEWER_HEADER } from "../../protocol/http/plugin_listing.ts";
import { GatewayError, hasStatus } from "../workspace/state/gateway.ts";
import type { Workspace } from "./types.ts";

/** The server is unreachable, directly or behind a proxy; or the plugin is disabled, removed or changed. */
const STALE_STATUSES = [0, 502, 403, 404];

/** Sends a request for a plugin, as the account in `listing.viewer_id`. Rejects unless the status is 2xx. */
export async function sendPluginRequest(
  listing: PluginListing,
  workspace: Workspace,
  path: string,
  body?: unknown,
  signal?: AbortSignal,
) {
  const screenPath = workspace.router.path.peek();
  try {
    return await (body === undefined
      ? workspace.gateway.send("GET", path)
      : workspace.gateway.send("POST", path, body, { [VIEWER_HEADER]: listing.viewer_id }, signal));
  } catch (error) {
    // The account has changed since the page loaded.
    if (hasStatus(error, 409)) workspace.notices.reloadOffered.value = true;
    if (!signal?.aborted && STALE_STATUSES.some((status) => hasStatus(error, status))) {
      workspace.checkListings();
    }
    if (error instanceof GatewayError && error.body?.connection) {
      workspace.notices.missingConnection.value = { name: error.body.connection, path: screenPath };
    }
    throw error;
  }
}
