import type { Clock } from "../../lib/async/clock.ts";
import { createExpiringCache } from "../../lib/async/expiring_cache.ts";
import type { CredentialId } from "../../protocol/credentials.ts";
import type { LoadedCredential } from "./credential_loader.ts";

/** Bounds how long a credential is still sent after another process has removed it or disabled its user. */
const CACHE_MS = 2000;
/** Limits the rate of requests to a provider or a database that is failing. */
const FAILURE_CACHE_MS = 1000;

export type CredentialCache = ReturnType<typeof createCredentialCache>;

/** In Unix milliseconds. A missing credential is not cached, so one saved on another replica works at once. */
function getExpiry(loaded: LoadedCredential): number | null {
  if (loaded.status === "outage" || loaded.status === "unreadable") return Date.now() + FAILURE_CACHE_MS;
  if (loaded.status !== "connected") return 0;
  const { refreshToken, refreshAt, expiresAt } = loaded.credential;
  return (refreshToken && !loaded.isRefreshOverdue ? refreshAt : expiresAt) ?? null;
}

export function createCredentialCache(
  loadCredential: (id: CredentialId) => Promise<LoadedCredential>,
  clock: Clock,
) {
  const cache = createExpiringCache(
    async (key) => {
      const [connection = "", owner = ""] = key.split("\0");
      const loaded = await loadCredential({ connection, owner });
      return { ...loaded, expiresAt: getExpiry(loaded) };
    },
    CACHE_MS,
    clock,
  );
  return {
    /** Synchronous on a hit. */
    get: ({ connection, owner }: CredentialId) =>
      cache.get(`${connection}\0${owner}`) as LoadedCredential | Promise<LoadedCredential>,
    clear: cache.clear,
  };
}
