/** The plugins that the server lists for this login. While it cannot be reached, it is polled. */
import { signal } from "@preact/signals";
import type { PluginListing } from "../../protocol/http/plugin_listing.ts";
import type { Gateway } from "../workspace/state/gateway.ts";

export const LISTING_POLL_INTERVAL_MS = 2000;

export function createListings(gateway: Gateway, lifetime: AbortSignal) {
  /** `null` until the first response. */
  const listings = signal<PluginListing[] | null>(null);
  /** Why the latest request failed. */
  const error = signal<unknown>(null);
  let pendingRequest: Promise<void> | undefined;
  let retryTimer: ReturnType<typeof setTimeout> | undefined;

  async function fetchListings(): Promise<void> {
    clearTimeout(retryTimer);
    try {
      listings.value = await gateway.get<PluginListing[]>("/api/plugins");
      error.value = null;
    } catch (thrown) {
      error.value = thrown;
      retryTimer = setTimeout(refreshListings, LISTING_POLL_INTERVAL_MS);
    }
  }

  async function refreshListings(): Promise<void> {
    if (!lifetime.aborted) {
      await (pendingRequest ??= fetchListings().finally(() => pendingRequest = undefined));
    }
  }

  return { listings, error, refreshListings };
}
