/** Agrees on a protocol revision with a server, and reads its capabilities. */
import project from "../../../../../deno.json" with { type: "json" };
import { isObject, type JsonObject } from "../../../../lib/json/parse.ts";
import { quoteValue } from "../../../../lib/text/escape.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import type { McpCapabilities } from "../../../../protocol/registration/types.ts";
import { type McpSession, RpcError, TransportError } from "./session.ts";

/** The revisions that start with `initialize`, newest first. */
const LEGACY_REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
export const MODERN_REVISION = "2026-07-28";
const CLIENT_INFO = { name: project.name, version: project.version };
const MODERN_ENVELOPE = {
  "io.modelcontextprotocol/protocolVersion": MODERN_REVISION,
  "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
  "io.modelcontextprotocol/clientCapabilities": {},
};

function parseCapabilities({ capabilities }: JsonObject): McpCapabilities {
  const { tools, resources, prompts, completions } = isObject(capabilities) ? capabilities : {};
  return {
    tools: isObject(tools),
    resources: isObject(resources),
    prompts: isObject(prompts),
    completions: isObject(completions),
  };
}

type OnRevision = (revision: string | undefined) => void;

async function discoverServer(session: McpSession, onRevision: OnRevision): Promise<McpCapabilities> {
  session.envelope = MODERN_ENVELOPE;
  onRevision(MODERN_REVISION);
  const result = await session.requestResult("server/discover").catch((error: RpcError) => {
    // A server may refuse the first request only to name the revisions that it has.
    const supported = isObject(error.data) && error.data.supported;
    if (Array.isArray(supported) && supported.includes(MODERN_REVISION)) {
      return session.requestResult("server/discover");
    }
    throw error;
  });
  const { supportedVersions } = result;
  if (!Array.isArray(supportedVersions) || !supportedVersions.includes(MODERN_REVISION)) {
    throw new ProtocolError(`it does not have the revision ${MODERN_REVISION}`);
  }
  return parseCapabilities(result);
}

async function initializeServer(session: McpSession, onRevision: OnRevision): Promise<McpCapabilities> {
  session.envelope = undefined;
  onRevision(undefined);
  const params = { protocolVersion: LEGACY_REVISIONS[0], capabilities: {}, clientInfo: CLIENT_INFO };
  const result = await session.requestResult("initialize", params);
  const revision = LEGACY_REVISIONS.find((known) => known === result.protocolVersion);
  if (!revision) {
    throw new ProtocolError(`it uses the unknown revision ${quoteValue(result.protocolVersion)}`);
  }
  onRevision(revision);
  session.sendNotification("notifications/initialized");
  return parseCapabilities(result);
}

/**
 * A remote server gets `server/discover` first, as the specification asks. A local one gets `initialize` first, because
 * some older ones exit at any other first request. Rejects with an `RpcError` or a `ProtocolError`.
 */
export function performHandshake(
  session: McpSession,
  isRemote: boolean,
  onRevision: OnRevision,
): Promise<McpCapabilities> {
  if (isRemote) {
    return discoverServer(session, onRevision).catch((error) => {
      // Another revision does not change a missing credential.
      if (error instanceof TransportError && error.failure.kind !== "failed") throw error;
      return initializeServer(session, onRevision);
    });
  }
  return initializeServer(session, onRevision).catch((error) => {
    if (!(error instanceof RpcError)) throw error;
    return discoverServer(session, onRevision).catch(() => Promise.reject(error));
  });
}
