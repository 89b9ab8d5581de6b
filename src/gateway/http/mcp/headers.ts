/** What the headers of a request say about its client. */
import { isObject } from "../../../lib/json/parse.ts";

/**
 * A 2025 client cancels by request id, which is unique only within that client, and declares its capabilities only
 * once. So `initialize` assigns a session id that distinguishes the client and says whether it supports elicitation.
 * The id stores no state and grants no access.
 */
export const SESSION_HEADER = "mcp-session-id";
const ELICITATION_SUFFIX = ".elicitation";

/** An empty `elicitation` capability means the form mode. */
export function supportsFormElicitation(capabilities: unknown): boolean {
  const elicitation = isObject(capabilities) && capabilities.elicitation;
  return isObject(elicitation) && ("form" in elicitation || !("url" in elicitation));
}

export function createSessionId(capabilities: unknown): string {
  return crypto.randomUUID() + (supportsFormElicitation(capabilities) ? ELICITATION_SUFFIX : "");
}

/** Whether a 2025 client can receive an elicitation request in the response. */
export function canElicitInStream(headers: Headers): boolean {
  return headers.get(SESSION_HEADER)?.endsWith(ELICITATION_SUFFIX) === true && acceptsEventStream(headers);
}

/** A wildcard does not count: a client that can parse events names their type. */
export function acceptsEventStream(headers: Headers): boolean {
  return /text\/event-stream/i.test(headers.get("accept") ?? "");
}

export function acceptsJson(headers: Headers): boolean {
  return /application\/(?:json|\*)|\*\/\*/i.test(headers.get("accept") || "*/*");
}
