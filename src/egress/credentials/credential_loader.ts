/** Reads and decrypts a credential, and refreshes it when that is due: once across all replicas. */
import { type Clock, waitForDelay } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { Log } from "../../lib/log/log.ts";
import type { CredentialId, StoredCredential } from "../../protocol/credentials.ts";
import type { CredentialStoreApi } from "../../protocol/ipc/credentials.ts";
import { type Credential, CredentialError, type OAuthTokens } from "./types.ts";
import type { Vault } from "./vault.ts";

/** After a crash during a refresh, the other replicas wait this long. */
const LEASE_MS = 5000;
const LEASE_RENEWAL_MS = 1000;
const LEASE_POLL_MS = 100;
const MAX_LEASE_WAIT_MS = 25_000;
/** After a failed refresh, a token that has not expired is used this long without another attempt. */
const REFRESH_BACKOFF_MS = 10_000;
/** New tokens exist only in memory until they are saved, and the provider may have revoked the old ones. */
const SAVE_RETRY_MS = 1000;
const MAX_SAVE_ATTEMPTS = 600;

export type LoadedCredential =
  /** `isRefreshOverdue`: a refresh has failed, and the token has not expired yet. */
  | { status: "connected"; credential: Credential; stored: StoredCredential; isRefreshOverdue: boolean }
  | { status: "missing" | "reconnect" | "unreadable" | "outage" };

interface LoaderOptions {
  store: CredentialStoreApi;
  vault: Vault;
  clock: Clock;
  log: Log;
  /** Returns why `credential` is not valid under the current config, if it is not. */
  getBindingError(id: CredentialId, credential: Credential): string | undefined;
  /** Throws a `CredentialError` of the kind `denied` if the grant is no longer valid. */
  refreshTokens(id: CredentialId, credential: Credential): Promise<OAuthTokens>;
}

const hasPassed = (time: number | undefined) => time !== undefined && time <= Date.now();
const getLogFields = ({ connection, owner }: CredentialId) => ({ connection, user_id: owner || undefined });

/** The returned function never rejects. It refreshes `rejectedRevision` whether or not that is due. */
export function createCredentialLoader(
  { store, vault, clock, log, getBindingError, refreshTokens }: LoaderOptions,
) {
  /** By revision, the time before which a failed refresh is not repeated. */
  const retryTimes = new Map<string, number>();

  function delayRefresh({ revision }: StoredCredential): void {
    for (const [key, time] of retryTimes) if (time <= clock.now()) retryTimes.delete(key);
    retryTimes.set(revision, clock.now() + REFRESH_BACKOFF_MS);
  }

  async function requireReconnect(stored: StoredCredential, reason: string): Promise<void> {
    log.warn("connection needs reconnecting", { ...getLogFields(stored), reason });
    await store.markForReconnect(stored);
  }

  /** Resolves to false if a consent or a key rotation has changed the row meanwhile. */
  async function trySaveTokens(previous: StoredCredential, tokens: OAuthTokens): Promise<boolean> {
    const stored = await store.readCredential(previous, true);
    const credential = stored?.revision === previous.revision && vault.decryptCredential(stored);
    // Its user has disconnected or reconnected.
    if (!stored || !credential) return true;
    const { refreshAt: _refreshAt, expiresAt: _expiresAt, ...unchanged } = credential;
    return await store.updateCredential(
      stored,
      await vault.encryptCredential(stored, { ...unchanged, ...tokens }),
    );
  }

  async function saveTokens(stored: StoredCredential, tokens: OAuthTokens): Promise<void> {
    for (let attempt = 1; attempt <= MAX_SAVE_ATTEMPTS; attempt++) {
      try {
        if (await trySaveTokens(stored, tokens)) return;
      } catch (error) {
        if (attempt === 1) {
          log.warn("cannot save refreshed tokens; retrying", {
            ...getLogFields(stored),
            error: getErrorMessage(error),
          });
        }
        await waitForDelay(clock, SAVE_RETRY_MS);
      }
    }
    throw new Error(`the refreshed tokens were not saved in ${MAX_SAVE_ATTEMPTS} attempts`);
  }

  /** Resolves to `busy` if another holds the lease. After `settled`, the row has the outcome. */
  async function refreshOnce(stored: StoredCredential, credential: Credential) {
    const leaseId = crypto.randomUUID();
    if (!await store.setRefreshLease(stored, leaseId, LEASE_MS)) return "busy";
    // A failure leaves the lease to expire.
    const setLease = (durationMs: number) =>
      store.setRefreshLease(stored, leaseId, durationMs).catch(() => {});
    const renewal = clock.setInterval(() => setLease(LEASE_MS), LEASE_RENEWAL_MS);
    try {
      await saveTokens(stored, await refreshTokens(stored, credential));
      return "settled";
    } catch (error) {
      if (error instanceof CredentialError && error.kind === "denied") {
        await requireReconnect(stored, `the provider refused the refresh token: ${error.message}`);
        return "settled";
      }
      log.warn("cannot refresh a token", { ...getLogFields(stored), error: getErrorMessage(error) });
      renewal.cancel();
      await setLease(0);
      return "failed";
    } finally {
      renewal.cancel();
    }
  }

  async function loadCredential(id: CredentialId, rejectedRevision?: string): Promise<LoadedCredential> {
    const deadline = clock.now() + MAX_LEASE_WAIT_MS;
    let firstRevision: string | undefined;
    while (true) {
      const stored = await store.readCredential(id, false);
      if (!stored) return { status: "missing" };
      if (stored.needsReconnect) return { status: "reconnect" };
      const credential = vault.decryptCredential(stored);
      if (!credential) {
        await requireReconnect(stored, "the stored credential has been altered");
        return { status: "reconnect" };
      }
      const bindingError = getBindingError(id, credential);
      if (bindingError) {
        await requireReconnect(stored, bindingError);
        return { status: "reconnect" };
      }
      const connected = { status: "connected", credential, stored, isRefreshOverdue: false } as const;
      // A token from a refresh that this call waited for is used however short its lifetime is.
      if (stored.revision !== (firstRevision ??= stored.revision)) return connected;
      const isRejected = stored.revision === rejectedRevision;
      if (!credential.refreshToken) {
        if (!hasPassed(credential.expiresAt)) return connected;
        await requireReconnect(stored, "the token has expired, and the provider issued no refresh token");
        return { status: "reconnect" };
      }
      if (!isRejected && !hasPassed(credential.refreshAt)) return connected;
      const isUsable = () => !isRejected && !hasPassed(credential.expiresAt);
      if (isUsable() && clock.now() < (retryTimes.get(stored.revision) ?? 0)) {
        return { ...connected, isRefreshOverdue: true };
      }
      const outcome = clock.now() < deadline ? await refreshOnce(stored, credential) : "failed";
      if (outcome === "busy") await waitForDelay(clock, LEASE_POLL_MS);
      if (outcome !== "failed") continue;
      // The user may have disconnected while the provider did not answer.
      if ((await store.readCredential(id, false))?.revision !== stored.revision) continue;
      delayRefresh(stored);
      return isUsable() ? { ...connected, isRefreshOverdue: true } : { status: "outage" };
    }
  }

  return (id: CredentialId, rejectedRevision?: string): Promise<LoadedCredential> =>
    loadCredential(id, rejectedRevision).catch((error) => {
      log.error("cannot read a credential", { ...getLogFields(id), error: getErrorMessage(error) });
      return { status: error instanceof CredentialError ? "unreadable" : "outage" };
    });
}
