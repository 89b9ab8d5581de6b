import type { ConnectionConfig } from "../../protocol/connections.ts";
import { compareOrigins, type CredentialId } from "../../protocol/credentials.ts";
import type { CredentialResult, CredentialsApi, CredentialStoreApi } from "../../protocol/ipc/credentials.ts";
import type { CredentialCache } from "./credential_cache.ts";
import type { LoadedCredential } from "./credential_loader.ts";
import type { Providers } from "./providers.ts";
import { CredentialError } from "./types.ts";
import type { Vault } from "./vault.ts";

interface ApiOptions {
  store: CredentialStoreApi;
  loadCredential(id: CredentialId, rejectedRevision: string): Promise<LoadedCredential>;
  vault: Vault;
  cache: CredentialCache;
  providers: Providers;
  requireConnection(id: CredentialId): ConnectionConfig;
}

/** The RPC carries a thrown error only as its message, so a `CredentialError` becomes a value. */
async function toResult<Value>(produceValue: () => Promise<Value>): Promise<CredentialResult<Value>> {
  try {
    return { ok: true, value: await produceValue() };
  } catch (error) {
    if (!(error instanceof CredentialError)) throw error;
    return { ok: false, failure: { kind: error.kind, message: error.message } };
  }
}

/** What the gateway may ask of the holder of the secret key. */
export function createCredentialsApi(
  { store, loadCredential, vault, cache, providers, requireConnection }: ApiOptions,
): CredentialsApi {
  /** The scopes of the user's previous grant from a discovered provider, and those that it turned out to lack. */
  async function listPreviousScopes(id: CredentialId): Promise<string[]> {
    const stored = await store.readCredential(id, false);
    const origins = requireConnection(id).origins;
    if (!stored || stored.needsReconnect || !stored.origins.some((origin) => origins.includes(origin))) {
      return [];
    }
    return [...vault.decryptCredential(stored)?.discoveredProvider?.scopes ?? [], ...stored.requiredScopes];
  }

  return {
    async getKeyError() {
      const result = await toResult(vault.getActiveKeyId);
      return result.ok ? null : result.failure.message;
    },

    async getCredentialStatus(id) {
      const loaded = await cache.get(id);
      if (loaded.status !== "connected") return loaded.status;
      return compareOrigins(loaded.credential.origins, requireConnection(id));
    },

    async rejectCredential(id, sentAt, isRepeated) {
      const sent = await cache.get(id);
      if (sent.status !== "connected") return sent.status;
      if ((sent.credential.issuedAt ?? 0) > sentAt) return "connected";
      const current = isRepeated ? sent : await loadCredential(id, sent.stored.revision);
      const isUnchanged = current.status === "connected" && current.stored.revision === sent.stored.revision;
      // Other plugins may share a declared connection, and one server's 401 does not decide for them.
      if (isUnchanged && requireConnection(id).isImplicit) await store.markForReconnect(sent.stored);
      cache.clear();
      return isUnchanged ? "reconnect" : current.status;
    },

    clearCredentialCache: () => Promise.resolve(cache.clear()),

    encryptSecret: (id, value) =>
      toResult(() => vault.encryptCredential(id, { value, origins: requireConnection(id).origins })),

    addOrigins: (stored, addedOrigins) =>
      toResult(() => {
        const credential = vault.decryptCredential(stored);
        if (!credential) throw new Error("The stored credential has been altered.");
        const connection = requireConnection(stored);
        if (connection.isImplicit) {
          throw new Error("The token of a remote MCP server cannot move to another origin.");
        }
        const origins = connection.origins
          .filter((origin) => credential.origins.includes(origin) || addedOrigins.includes(origin));
        return vault.encryptCredential(stored, { ...credential, origins }, stored.revision);
      }),

    startAuthorization: (id, request) =>
      toResult(async () => {
        const connection = requireConnection(id);
        const { redirectUri } = request;
        const binding = await providers.selectProvider(connection, request, await listPreviousScopes(id));
        const { buildAuthorizationRequest } = await import("./oauth_client.ts");
        const { url, state, verifier } = await buildAuthorizationRequest(
          providers.getEndpoint(connection, binding),
          redirectUri,
        );
        const secrets = { ...binding, state, verifier, redirectUri, origins: connection.origins };
        return { url, state, secrets: await vault.encryptFlow(id, secrets) };
      }),

    completeAuthorization: (id, encryptedSecrets, query) =>
      toResult(async () => {
        const secrets = vault.decryptFlow(id, encryptedSecrets);
        if (!secrets) throw new CredentialError("provider", "the stored authorization has been altered");
        const { redeemCode } = await import("./oauth_client.ts");
        const tokens = await redeemCode(
          providers.getEndpoint(requireConnection(id), secrets),
          secrets,
          query,
        );
        const { origins, tokenOrigin, discoveredProvider } = secrets;
        return await vault.encryptCredential(id, { ...tokens, origins, tokenOrigin, discoveredProvider });
      }),
  };
}
