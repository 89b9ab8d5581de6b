/** Stored credentials, for the proxy and for the gateway's requests. */
import type { Clock } from "../../lib/async/clock.ts";
import type { Log } from "../../lib/log/log.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import { type CredentialId, getCredentialId } from "../../protocol/credentials.ts";
import type { CredentialStoreApi } from "../../protocol/ipc/credentials.ts";
import type { SecretKeySource } from "../../protocol/secret_key.ts";
import type { CredentialLookup, CredentialSource } from "../credential_source.ts";
import type { PublicFetch } from "../public_fetch.ts";
import { createCredentialCache } from "./credential_cache.ts";
import { createCredentialLoader, type LoadedCredential } from "./credential_loader.ts";
import { createCredentialsApi } from "./credentials_api.ts";
import { createProviders, getBindingError } from "./providers.ts";
import { createVault } from "./vault.ts";

interface ServiceOptions {
  secretKey: SecretKeySource;
  store: CredentialStoreApi;
  getConnection(name: string): ConnectionConfig | undefined;
  fetchPublic: PublicFetch;
  log: Log;
  clock: Clock;
}

const PROBLEMS = {
  missing: "is not connected",
  reconnect: "must be reconnected",
  unreadable: "cannot be decrypted with the server's secret key",
  outage: "is temporarily unavailable",
};

function toLookup({ name }: ConnectionConfig, loaded: LoadedCredential, origin: string): CredentialLookup {
  const { status } = loaded;
  if (status !== "connected") {
    const isTemporary = status === "outage" || status === "unreadable";
    return { ok: false, reason: `The connection "${name}" ${PROBLEMS[status]}.`, isTemporary };
  }
  const { value, origins } = loaded.credential;
  if (origins.includes(origin)) return { ok: true, value };
  return {
    ok: false,
    reason: `${origin} was added to the connection "${name}", and its user has not agreed to that yet.`,
  };
}

export function createCredentialService(
  { secretKey, store, getConnection, fetchPublic, log, clock }: ServiceOptions,
) {
  function requireConnection({ connection: name }: CredentialId): ConnectionConfig {
    const connection = getConnection(name);
    if (!connection) throw new Error(`The config has no connection "${name}".`);
    return connection;
  }

  const vault = createVault(secretKey, store);
  const providers = createProviders(fetchPublic);
  const loadCredential = createCredentialLoader({
    store,
    vault,
    clock,
    log,
    getBindingError(id, credential) {
      const connection = getConnection(id.connection);
      return connection && getBindingError(connection, credential);
    },
    async refreshTokens(id, credential) {
      const endpoint = providers.getEndpoint(requireConnection(id), credential);
      return await (await import("./oauth_client.ts")).refreshTokens(endpoint, credential.refreshToken!);
    },
  });
  const cache = createCredentialCache(loadCredential, clock);

  const source: CredentialSource = {
    getCredential(connection, { userId }, origin) {
      if (connection.value !== undefined) return { ok: true, value: connection.value };
      if (connection.scope === "per_user" && !userId) {
        return toLookup(connection, { status: "missing" }, origin);
      }
      const loaded = cache.get(getCredentialId(connection, userId ?? ""));
      return loaded instanceof Promise
        ? loaded.then((resolved) => toLookup(connection, resolved, origin))
        : toLookup(connection, loaded, origin);
    },
  };
  return {
    source,
    api: createCredentialsApi({ store, loadCredential, vault, cache, providers, requireConnection }),
  };
}
