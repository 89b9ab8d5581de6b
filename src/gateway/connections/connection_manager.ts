/** Changes to stored credentials. The egress process encrypts each, and this module stores the result. */
import { getErrorMessage } from "../../lib/errors.ts";
import type { Log } from "../../lib/log/log.ts";
import type { CredentialId, EncryptedCredential, EncryptedValue } from "../../protocol/credentials.ts";
import type { EventActor, EventType } from "../../protocol/events.ts";
import type {
  AuthorizationRequest,
  CredentialResult,
  CredentialsApi,
} from "../../protocol/ipc/credentials.ts";
import {
  readCredential,
  removeCredential,
  saveCredential,
  updateCredential,
} from "../../storage/connections/credentials.ts";
import type { Database } from "../../storage/database.ts";
import { buildEventInsert } from "../../storage/events/insert_events.ts";
import { HttpError } from "../http/responses.ts";
import { WRONG_KEY_MESSAGE } from "./connection_check.ts";

const CONFLICT_MESSAGE = "The credential or the secret key was changed at the same moment. Try again.";

interface ManagerOptions {
  db: Database;
  log: Log;
  credentials: CredentialsApi;
  /** Called after each change, once the egress process has it. */
  onChange(id: CredentialId, isSaved: boolean): Promise<unknown>;
}

/** Its methods throw an `HttpError`. They do not check access. */
export function createConnectionManager({ db, log, credentials, onChange }: ManagerOptions) {
  async function unwrapResult<Value>(
    { connection }: CredentialId,
    { requestId }: EventActor,
    pendingResult: Promise<CredentialResult<Value>>,
  ): Promise<Value> {
    const logFailure = (error: string) =>
      log.warn("cannot connect", { connection, request_id: requestId, error });
    const result = await pendingResult.catch((error) => {
      logFailure(getErrorMessage(error));
      throw new HttpError(503, "Connections are temporarily unavailable. Try again shortly.");
    });
    if (result.ok) return result.value;
    const { kind, message } = result.failure;
    logFailure(message);
    if (kind === "wrong_key") throw new HttpError(503, WRONG_KEY_MESSAGE);
    if (kind === "denied") {
      throw new HttpError(403, "The authorization was cancelled, or the provider does not allow it.");
    }
    throw new HttpError(
      502,
      `The provider did not complete the authorization. The server's log has the reason, as ${requestId}.`,
    );
  }

  const buildEvents = (
    type: EventType,
    { connection }: CredentialId,
    actor: EventActor,
    detail?: string,
  ) => [buildEventInsert({ type, ...actor, target: connection, detail })];

  async function publishChange(id: CredentialId, isSaved = true): Promise<void> {
    // If the egress process has exited, its cache is gone too.
    await credentials.clearCredentialCache().catch(() => {});
    await onChange(id, isSaved);
  }

  async function storeCredential(
    id: CredentialId,
    actor: EventActor,
    pending: Promise<CredentialResult<EncryptedCredential>>,
  ) {
    const encrypted = await unwrapResult(id, actor, pending);
    if (!await saveCredential(db, id, encrypted, buildEvents("connection.save", id, actor))) {
      throw new HttpError(409, CONFLICT_MESSAGE);
    }
    await publishChange(id);
  }

  return {
    isKeyValid: () => credentials.getKeyError().then((error) => error === null, () => true),
    saveSecret: (id: CredentialId, actor: EventActor, value: string) =>
      storeCredential(id, actor, credentials.encryptSecret(id, value)),
    startAuthorization: (id: CredentialId, actor: EventActor, request: AuthorizationRequest) =>
      unwrapResult(id, actor, credentials.startAuthorization(id, request)),
    completeAuthorization: (id: CredentialId, actor: EventActor, secrets: EncryptedValue, query: string) =>
      storeCredential(id, actor, credentials.completeAuthorization(id, secrets, query)),

    async addOrigins(id: CredentialId, actor: EventActor, origins: string[]): Promise<void> {
      const stored = await readCredential(db, id);
      if (!stored || stored.needsReconnect) throw new HttpError(409, `Connect "${id.connection}" first.`);
      const encrypted = await unwrapResult(id, actor, credentials.addOrigins(stored, origins));
      if (
        !await updateCredential(db, stored, encrypted, buildEvents("connection.save", id, actor, "consent"))
      ) {
        throw new HttpError(409, CONFLICT_MESSAGE);
      }
      await publishChange(id);
    },

    async removeCredential(id: CredentialId, actor: EventActor): Promise<void> {
      if (await removeCredential(db, id, buildEvents("connection.remove", id, actor))) {
        await publishChange(id, false);
      }
    },
  };
}
