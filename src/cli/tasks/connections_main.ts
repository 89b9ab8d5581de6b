/** Entry point of a child process of `bulkhead connections`. It may access the database and read the key file. */
import { CredentialError } from "../../egress/credentials/types.ts";
import { createVault } from "../../egress/credentials/vault.ts";
import { formatTable } from "../../lib/text/table.ts";
import type { ConnectionSpec } from "../../protocol/connections.ts";
import { type CredentialId, getConnectionState, SHARED_OWNER } from "../../protocol/credentials.ts";
import { COMMAND_ACTOR, type EventType } from "../../protocol/events.ts";
import { LOCAL_USER } from "../../protocol/http/account_rules.ts";
import type { SecretKeySource } from "../../protocol/secret_key.ts";
import { findOrCreateLocalUser, getUsernames } from "../../storage/accounts/users.ts";
import { createCredentialStore } from "../../storage/connections/credential_store.ts";
import {
  listCredentials,
  purgeConnection,
  removeCredential,
  saveCredential,
} from "../../storage/connections/credentials.ts";
import type { Database } from "../../storage/database.ts";
import { buildEventInsert } from "../../storage/events/insert_events.ts";
import { formatDate, requireUser } from "./accounts.ts";
import { serveStorageTask } from "./serve_task.ts";

/** `user` is a username, or `LOCAL_USER`. It is absent for a shared connection, and for a list of all users. */
export type ConnectionsRequest =
  & { user?: string }
  & (
    | { action: "list"; connections: ConnectionSpec[]; key: SecretKeySource }
    | { action: "set"; name: string; origins: string[]; value: string; key: SecretKeySource }
    | { action: "remove" | "purge"; name: string }
  );

type RequestOf<Action> = ConnectionsRequest & { action: Action };

async function resolveOwner(db: Database, user: string | undefined): Promise<string> {
  if (user === undefined) return SHARED_OWNER;
  return user === LOCAL_USER ? LOCAL_USER : (await requireUser(db, user)).id;
}

const describeOwner = (user: string | undefined) => user === undefined ? "all users" : `the user ${user}`;
const buildEvents = (
  type: EventType,
  { connection }: CredentialId,
  user: string | undefined,
) => [buildEventInsert({ type, ...COMMAND_ACTOR, target: connection, detail: user })];

async function checkKey(db: Database, key: SecretKeySource): Promise<boolean> {
  try {
    await createVault(key, createCredentialStore(db)).getActiveKeyId();
    return true;
  } catch (error) {
    if (!(error instanceof CredentialError)) throw error;
    console.error(error.message);
    return false;
  }
}

async function printConnections(db: Database, { connections, key, user }: RequestOf<"list">): Promise<void> {
  const credentials = await listCredentials(db, user && await resolveOwner(db, user));
  const usernames = await getUsernames(db, credentials.map(({ owner }) => owner));
  const isKeyValid = credentials.length === 0 || await checkKey(db, key);
  const unusedCredentials = new Set(credentials);
  const formatOwner = (owner: string) => usernames.get(owner) ?? "-";
  const rows = connections.flatMap(({ name, scope, type, origins, hasConfiguredValue, isImplicit }) => {
    if (isImplicit && hasConfiguredValue) return [];
    const createRow = (
      owner: string,
      state: string,
      savedAt = "-",
    ) => [name, scope, type, owner, state, savedAt, origins.join(" ")];
    if (hasConfiguredValue) return [createRow("-", "connected (config)")];
    const stored = credentials.filter(({ connection, owner }) =>
      connection === name && (owner === SHARED_OWNER) === (scope === "shared")
    );
    if (stored.length === 0) return [createRow("-", "missing")];
    return stored.map((credential) => {
      unusedCredentials.delete(credential);
      const state = getConnectionState(credential, { origins, isImplicit }, isKeyValid);
      const isPartial = state === "connected" &&
        !origins.every((origin) => credential.origins.includes(origin));
      const stateText = isPartial ? "connected (not to new origins)" : state;
      return createRow(formatOwner(credential.owner), stateText, formatDate(credential.updatedAt));
    });
  });
  for (const { connection, owner, updatedAt, origins } of unusedCredentials) {
    rows.push([connection, "-", "-", formatOwner(owner), "unused", formatDate(updatedAt), origins.join(" ")]);
  }
  console.log(formatTable([["NAME", "SCOPE", "TYPE", "USER", "STATE", "SAVED", "ORIGINS"], ...rows]));
}

async function setCredential(
  db: Database,
  { name, origins, value, key, user }: RequestOf<"set">,
): Promise<void> {
  const id = { connection: name, owner: await resolveOwner(db, user) };
  const encrypted = await createVault(key, createCredentialStore(db)).encryptCredential(id, {
    value,
    origins,
  });
  if (user === LOCAL_USER) await findOrCreateLocalUser(db);
  if (!await saveCredential(db, id, encrypted, buildEvents("connection.save", id, user))) {
    throw new Error("The user or the secret key was changed at the same moment. Try again.");
  }
  console.log(
    `Saved the credential of "${name}" for ${describeOwner(user)}. It is sent only to ${origins.join(", ")}.`,
  );
}

await serveStorageTask<ConnectionsRequest>(async (db, request) => {
  if (request.action === "list") return await printConnections(db, request);
  if (request.action === "set") return await setCredential(db, request);
  const { name, user } = request;
  const id = { connection: name, owner: await resolveOwner(db, user) };
  if (request.action === "purge") {
    const count = await purgeConnection(db, name, buildEvents("connection.remove", id, "all users"));
    return console.log(`Removed every credential of ${JSON.stringify(name)} (${count}).`);
  }
  const subject = `credential of ${JSON.stringify(name)} for ${describeOwner(user)}`;
  if (!await removeCredential(db, id, buildEvents("connection.remove", id, user))) {
    throw new Error(
      `There is no ${subject}. "bulkhead connections list" shows them, and --user selects one.`,
    );
  }
  console.log(`Removed the ${subject}.`);
});
