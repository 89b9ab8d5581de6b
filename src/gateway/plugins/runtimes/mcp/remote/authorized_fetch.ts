/** Adds a connection's placeholder to a remote server's requests, and handles the server's 401 and 403. */
import { extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import { type ConnectionSpec, getPlaceholder } from "../../../../../protocol/connections.ts";
import { type CredentialId, getCredentialId } from "../../../../../protocol/credentials.ts";
import type { AuthorizationChallenge } from "../../../../../protocol/mcp_authorization.ts";
import type { RemoteServer } from "../../../../../protocol/mcp_server.ts";
import type { RemoteAuthorization } from "../../../../connections/remote_authorization.ts";
import { TransportError } from "../session.ts";
import type { RemoteFetch } from "./egress_fetch.ts";

const MAX_SCOPES = 100;
/** Of one request, each with a newer token. */
const MAX_RETRIES = 2;

function parseChallenge(response: Response): AuthorizationChallenge & { error?: string } {
  const { resourceMetadataUrl, scope = "", error } = extractWWWAuthenticateParams(response);
  const scopes = scope.match(/[!-~]{1,256}/g)?.slice(0, MAX_SCOPES) ?? [];
  return { resourceMetadataUrl: resourceMetadataUrl?.href, scopes, error };
}

/** A header of the entry that already has the placeholder, such as `Token …`, keeps its form. */
function addPlaceholder({ name, location }: ConnectionSpec, url: URL, headers: Headers): void {
  const placeholder = getPlaceholder(name);
  if (location.kind === "query") url.searchParams.set(location.name, placeholder);
  else if (!headers.get(location.name)?.includes(placeholder)) {
    headers.set(location.name, location.name === "authorization" ? `Bearer ${placeholder}` : placeholder);
  }
}

/**
 * Returns the `fetch` of one session. It rejects with a `TransportError` if the user must connect, or their credential
 * is unavailable or has been replaced.
 */
export function createAuthorizedFetch(
  fetch: RemoteFetch,
  server: RemoteServer,
  userId: string | undefined,
  authorization: RemoteAuthorization,
): RemoteFetch {
  /** When the credential that this session first used was saved. */
  let sessionSavedAt: number | undefined;

  /** Another replica or a command may have saved the credential of another account, which must not get this session. */
  async function assertSameCredential(connection: ConnectionSpec, id: CredentialId): Promise<void> {
    const savedAt = await authorization.readSaveTime(id).catch(() => {
      throw new TransportError(authorization.toCallFailure(connection, "outage"));
    });
    sessionSavedAt ??= savedAt;
    if (savedAt === undefined || savedAt === sessionSavedAt) return;
    throw new TransportError({ kind: "failed" }, "the credential of its session was replaced", true);
  }

  function sendRequest(target: string | URL, init: RequestInit = {}, connection?: ConnectionSpec) {
    const url = new URL(target);
    const headers = new Headers(server.headers);
    for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
    if (connection) addPlaceholder(connection, url, headers);
    return fetch(url, { ...init, headers });
  }

  return async (url, init) => {
    const connection = server.connection === undefined
      ? undefined
      : authorization.findConnection(server.connection);
    if (!connection) return await sendRequest(url, init);
    const id = getCredentialId(connection, userId ?? "");
    const getStatus = () =>
      userId === undefined && connection.scope === "per_user"
        ? "missing"
        : authorization.getStatus(connection, id);
    // Until a server has asked for authorization, nobody's credential is looked up.
    const isExpected = !connection.isImplicit || authorization.getChallenge(connection.name) !== undefined;
    let status = isExpected ? await getStatus() : undefined;
    for (let rejectionCount = 0;;) {
      // A DELETE ends the session.
      if (status === "connected" && !connection.hasConfiguredValue && init?.method !== "DELETE") {
        await assertSameCredential(connection, id);
      }
      const sentAt = Date.now();
      const response = await sendRequest(url, init, status === "connected" ? connection : undefined);
      if (response.status !== 401 && response.status !== 403) return response;
      const { error, ...challenge } = parseChallenge(response);
      const needsScopes = response.status === 403 && error === "insufficient_scope" && connection.isImplicit;
      if (response.status === 403 && !needsScopes) return response;
      await response.body?.cancel();
      if (status !== "connected") {
        authorization.recordChallenge(connection.name, challenge);
        if (status === undefined && (status = await getStatus()) === "connected") continue;
      } else if (needsScopes) {
        await authorization.requireScopes(id, challenge.scopes);
        throw new TransportError(authorization.toCallFailure(connection, "insufficient_scope"));
      } else {
        if (connection.hasConfiguredValue) return new Response(null, response);
        authorization.recordChallenge(connection.name, challenge);
        status = await authorization.rejectCredential(id, sentAt, ++rejectionCount > 1);
        if (status === "connected" && rejectionCount > MAX_RETRIES) status = "outage";
        if (status === "connected") continue;
      }
      throw new TransportError(authorization.toCallFailure(connection, status));
    }
  };
}
