/** What the sessions with remote MCP servers need of connections. */
import type { CallFailure } from "../../protocol/call.ts";
import type { ConnectionSpec } from "../../protocol/connections.ts";
import type { CredentialId } from "../../protocol/credentials.ts";
import type { CredentialsApi, CredentialStatus } from "../../protocol/ipc/credentials.ts";
import type { AuthorizationChallenge } from "../../protocol/mcp_authorization.ts";
import {
  listConnectedUsers,
  readCredential,
  setRequiredScopes,
} from "../../storage/connections/credentials.ts";
import type { Database } from "../../storage/database.ts";
import type { ConnectionCheck, ConnectionProblem } from "./connection_check.ts";

const MAX_REQUIRED_SCOPES = 100;

interface AuthorizationOptions {
  db: Database;
  credentials: CredentialsApi;
  check: ConnectionCheck;
  findConnection(name: string): ConnectionSpec | undefined;
}

export type RemoteAuthorization = ReturnType<typeof createRemoteAuthorization>;

export function createRemoteAuthorization({ db, credentials, check, findConnection }: AuthorizationOptions) {
  /** By connection, the latest that its server has sent to this replica. */
  const challenges = new Map<string, AuthorizationChallenge>();
  /** By credential, the latest result of `readSaveTime`. */
  const saveTimes = new Map<string, number>();
  return {
    findConnection,
    getChallenge: (name: string) => challenges.get(name),
    recordChallenge: (name: string, challenge: AuthorizationChallenge) =>
      void challenges.set(name, challenge),
    toCallFailure: (connection: ConnectionSpec, problem: ConnectionProblem): CallFailure =>
      check.toCallFailure(connection, problem),

    async getStatus({ hasConfiguredValue }: ConnectionSpec, id: CredentialId): Promise<CredentialStatus> {
      return hasConfiguredValue ? "connected" : (await check.getStatus(id)).status;
    },

    /** When the credential was saved, which a refresh does not change. Once it resolves, egress sends no older one. */
    async readSaveTime(id: CredentialId): Promise<number | undefined> {
      const key = `${id.connection}\0${id.owner}`;
      const savedAt = (await readCredential(db, id))?.updatedAt;
      if (savedAt !== undefined && savedAt !== saveTimes.get(key)) {
        await credentials.clearCredentialCache();
        saveTimes.set(key, savedAt);
      }
      return savedAt;
    },

    async rejectCredential(id: CredentialId, sentAt: number, isRepeated: boolean): Promise<CredentialStatus> {
      const status = await credentials.rejectCredential(id, sentAt, isRepeated);
      check.clearCache();
      return status;
    },

    /** The user's next authorization asks for `scopes` too. Their token keeps working for what it allows. */
    async requireScopes(id: CredentialId, scopes: string[]): Promise<void> {
      const previousScopes = (await readCredential(db, id))?.requiredScopes ?? [];
      await setRequiredScopes(
        db,
        id,
        [...new Set([...scopes, ...previousScopes])].slice(0, MAX_REQUIRED_SCOPES),
      );
    },

    /** The owners of the credentials that are stored for the connection `name`, and need no reconnecting. */
    async listConnectedOwners(name: string): Promise<string[]> {
      if (findConnection(name)?.scope !== "shared") return await listConnectedUsers(db, [name]);
      const stored = await readCredential(db, { connection: name, owner: "" });
      return stored && !stored.needsReconnect ? [stored.owner] : [];
    },
  };
}
