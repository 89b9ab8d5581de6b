/** Dynamic client registration (RFC 7591). */
import { consumeAttempt } from "../../storage/accounts/attempts.ts";
import { generateSecret, hashSecret } from "../../storage/accounts/secrets.ts";
import { createClient } from "../../storage/oauth/clients.ts";
import { getClientNetwork } from "../accounts/rate_limit.ts";
import type { RouteServices } from "../http/env.ts";
import { createJsonResponse, HttpError } from "../http/responses.ts";
import {
  AUTH_METHODS,
  CLIENT_METADATA,
  getClientName,
  GRANT_TYPES,
  MAX_METADATA_BYTES,
} from "./client_metadata.ts";
import { createOAuthErrorResponse } from "./error_response.ts";

/** In each window of `consumeAttempt`. An office or a hosted client registers many users from one address. */
const MAX_REGISTRATIONS_PER_NETWORK = 60;

export async function registerClient(
  { db, bodyReader }: RouteServices,
  request: Request,
  clientAddress: string,
): Promise<Response> {
  let body: unknown;
  try {
    body = await bodyReader.readJsonObject(request, MAX_METADATA_BYTES);
  } catch (error) {
    if (!(error instanceof HttpError) || error.status !== 413 && error.status !== 422) throw error;
    return createOAuthErrorResponse(400, "invalid_client_metadata", error.message);
  }
  const { data: metadata, error } = CLIENT_METADATA.safeParse(body);
  if (!metadata) {
    const { path, message } = error.issues[0]!;
    const code = path[0] === "redirect_uris" ? "invalid_redirect_uri" : "invalid_client_metadata";
    return createOAuthErrorResponse(400, code, message);
  }
  const method = metadata.token_endpoint_auth_method ?? "client_secret_basic";
  if (!AUTH_METHODS.includes(method)) {
    const message = `"token_endpoint_auth_method" must be one of ${AUTH_METHODS.join(", ")}.`;
    return createOAuthErrorResponse(400, "invalid_client_metadata", message);
  }

  const bucket = {
    name: `registrant ${getClientNetwork(clientAddress)}`,
    size: MAX_REGISTRATIONS_PER_NETWORK,
  };
  const waitSeconds = Math.ceil(await consumeAttempt(db, [bucket]) / 1000);
  if (waitSeconds > 0) {
    const message = `Too many registrations from this address. Try again in ${waitSeconds} s.`;
    return createOAuthErrorResponse(429, "too_many_requests", message, { "retry-after": `${waitSeconds}` });
  }

  const now = Date.now();
  const secret = method === "none" ? undefined : generateSecret("client");
  const client = {
    id: crypto.randomUUID(),
    name: getClientName(metadata),
    redirectUris: metadata.redirect_uris,
    secretHash: secret === undefined ? null : hashSecret(secret),
  };
  await createClient(db, client, now);
  return createJsonResponse({
    client_id: client.id,
    client_id_issued_at: Math.floor(now / 1000),
    ...secret && { client_secret: secret, client_secret_expires_at: 0 },
    client_name: client.name,
    redirect_uris: client.redirectUris,
    token_endpoint_auth_method: method,
    grant_types: GRANT_TYPES,
    response_types: ["code"],
  }, 201);
}
