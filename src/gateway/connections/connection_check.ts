import type { Clock } from "../../lib/async/clock.ts";
import { createExpiringCache } from "../../lib/async/expiring_cache.ts";
import type { CallFailure } from "../../protocol/call.ts";
import type { ConnectionSpec } from "../../protocol/connections.ts";
import { type CredentialId, getCredentialId } from "../../protocol/credentials.ts";
import type { CredentialsApi, CredentialStatus } from "../../protocol/ipc/credentials.ts";

/** Added to the egress process's own cache, it bounds how long calls still run after a disconnection. */
const STATUS_CACHE_MS = 1000;

export const WRONG_KEY_MESSAGE =
  "The server's secret key is not the one that encrypted the stored credentials. Ask an administrator.";

/** Resolves to why a call that needs the connections `names` cannot run for `userId`. Never rejects, and returns no promise if the answer is cached. */
export type CheckConnections = (
  names: readonly string[],
  userId: string,
) => undefined | Promise<CallFailure | undefined>;

/** `insufficient_scope`: a remote MCP server has refused one request of a connected user. */
export type ConnectionProblem = Exclude<CredentialStatus, "connected"> | "insufficient_scope";
export type ConnectionCheck = ReturnType<typeof createConnectionCheck>;

interface CheckOptions {
  credentials: Pick<CredentialsApi, "getCredentialStatus">;
  clock: Clock;
  findConnection(name: string): ConnectionSpec | undefined;
  /** Completes "Connect it …": where or how that is done. */
  describeWhere(connection: ConnectionSpec): string;
}

function describeProblem(connection: ConnectionSpec, problem: ConnectionProblem, where: string): CallFailure {
  const subject = `The connection "${connection.name}"`;
  function requireAction(problem: string, verb: string): CallFailure {
    const action = connection.scope === "shared" ? `An administrator can ${verb.toLowerCase()}` : verb;
    return {
      kind: "connection_required",
      connection: connection.name,
      message: `${subject} ${problem}. ${action} it ${where}`,
    };
  }
  switch (problem) {
    case "insufficient_scope":
      return requireAction("needs more permissions for this call", "Reconnect");
    case "missing":
      return requireAction("is not connected", "Connect");
    case "reconnect":
      return requireAction("has expired or was revoked", "Reconnect");
    case "consent":
      return requireAction("was saved for other origins than it has now", "Review");
    case "unreadable":
      return { kind: "connection_unavailable", message: `${subject} cannot be used. ${WRONG_KEY_MESSAGE}` };
    case "outage":
      return {
        kind: "connection_unavailable",
        message: `${subject} is temporarily unavailable. Try again shortly.`,
      };
  }
}

/** The check is synchronous while the user's connections are cached as connected. No other status is cached. */
export function createConnectionCheck({ credentials, clock, findConnection, describeWhere }: CheckOptions) {
  const statuses = createExpiringCache(
    async (key) => {
      const [connection = "", owner = ""] = key.split("\0");
      const status = await credentials.getCredentialStatus({ connection, owner }).catch(() =>
        "outage" as const
      );
      return { status, expiresAt: status === "connected" ? null : 0 };
    },
    STATUS_CACHE_MS,
    clock,
  );

  type Status = { status: CredentialStatus };
  const getStatus = ({ connection, owner }: CredentialId) =>
    statuses.get(`${connection}\0${owner}`) as Status | Promise<Status>;
  const toCallFailure = (connection: ConnectionSpec, problem: ConnectionProblem) =>
    describeProblem(connection, problem, describeWhere(connection));

  const checkConnections: CheckConnections = (names, userId) => {
    for (const [index, name] of names.entries()) {
      const connection = findConnection(name);
      // A shared schedule or webhook has no user, and the egress process gives it no user's credential.
      if (!connection || connection.hasConfiguredValue || userId === "" && connection.scope === "per_user") {
        continue;
      }
      const lookup = getStatus(getCredentialId(connection, userId));
      if (!(lookup instanceof Promise) && lookup.status === "connected") continue;
      return Promise.resolve(lookup).then(({ status }) =>
        status === "connected"
          ? checkConnections(names.slice(index + 1), userId)
          : toCallFailure(connection, status)
      );
    }
  };
  return { checkConnections, getStatus, toCallFailure, clearCache: statuses.clear };
}
