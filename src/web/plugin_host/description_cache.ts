/** Caches module descriptions in localStorage, so that the workspace opens without an iframe for each plugin. */
import type { PluginListing } from "../../protocol/http/plugin_listing.ts";
import { type Description, parseDescription } from "../plugin_api/description.ts";
import { readStorage, writeStorage } from "../workspace/state/web_storage.ts";

/** A description can depend on more than the listing, such as the date or the browser's features. */
const MAX_AGE_MS = 60 * 60_000;

const getCacheKey = ({ namespace }: PluginListing) => `module.${namespace}`;

/** Calls `describe` unless the cache has a fresh entry for the same account, code and settings. */
export async function getCachedDescription(listing: PluginListing, describe: () => Promise<Description>) {
  const version = JSON.stringify(listing);
  try {
    const entry = JSON.parse(readStorage("localStorage", getCacheKey(listing)) ?? "{}");
    const isFresh = entry.version === version && Math.abs(Date.now() - entry.time) < MAX_AGE_MS;
    if (isFresh) return parseDescription(entry.description);
  } catch {
    // An entry in another release's format is a cache miss.
  }
  const description = await describe();
  // An author who reloads should see a broken group's error again.
  if (!description.hasErrors) {
    writeStorage(
      "localStorage",
      getCacheKey(listing),
      JSON.stringify({ version, time: Date.now(), description }),
    );
  }
  return description;
}

/** Called when a module fails, because its cached description may be stale. */
export const evictDescription = (listing: PluginListing) =>
  writeStorage("localStorage", getCacheKey(listing), "");
