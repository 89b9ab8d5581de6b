/** Validates what a client says about itself, in a registration (RFC 7591) or a client id metadata document. */
import * as z from "zod";
import { truncateCodePoints } from "../../lib/text/length.ts";
import { KIB } from "../../lib/units.ts";
import type { ClientDescription } from "../../protocol/http/oauth.ts";
import type { OAuthClient } from "../../storage/oauth/clients.ts";
import { getRedirectHost, isAllowedRedirectUri } from "./redirect_uris.ts";

export const MAX_METADATA_BYTES = 16 * KIB;
export const AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"];
export const GRANT_TYPES = ["authorization_code", "refresh_token"];
const MAX_REDIRECT_URIS = 16;
const MAX_NAME_LENGTH = 80;
const MAX_CLIENT_ID_LENGTH = 512;

const INVALID_REDIRECT_URIS = `"redirect_uris" must list 1 to ${MAX_REDIRECT_URIS} URIs without a fragment ` +
  "or credentials. Each must be https, http on loopback, or an application's own scheme.";

const createListSchema = (key: string, required: string) => {
  const message = `"${key}" must be a list that includes "${required}".`;
  return z.array(z.string(message), message).refine((list) => list.includes(required), message).nullish();
};

export const CLIENT_METADATA = z.object({
  redirect_uris: z.array(
    z.string(INVALID_REDIRECT_URIS).refine(isAllowedRedirectUri, INVALID_REDIRECT_URIS),
    INVALID_REDIRECT_URIS,
  ).min(1, INVALID_REDIRECT_URIS).max(MAX_REDIRECT_URIS, INVALID_REDIRECT_URIS),
  client_name: z.string('"client_name" must be a string.').nullish(),
  token_endpoint_auth_method: z.string('"token_endpoint_auth_method" must be a string.').nullish(),
  grant_types: createListSchema("grant_types", "authorization_code"),
  response_types: createListSchema("response_types", "code"),
}, "The client's metadata must be a JSON object.");

const METADATA_DOCUMENT = CLIENT_METADATA.extend({
  client_id: z.string('"client_id" must be a string.'),
  token_endpoint_auth_methods_supported: z.array(z.string()).optional(),
});

/** Without control and format characters, which could hide or reorder the text around the name. */
export function getClientName({ client_name, redirect_uris }: z.infer<typeof CLIENT_METADATA>): string {
  const name = (client_name ?? "").replace(/\s+/g, " ").replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, "").trim();
  return truncateCodePoints(name || getRedirectHost(redirect_uris[0]!), MAX_NAME_LENGTH);
}

/** Whether `clientId` is a normalized HTTPS URL with a path, and without credentials or a fragment. */
export function isMetadataDocumentUrl(clientId: string): boolean {
  const url = clientId.length <= MAX_CLIENT_ID_LENGTH && URL.parse(clientId);
  return !!url && url.protocol === "https:" && url.pathname !== "/" &&
    clientId === url.origin + url.pathname + url.search;
}

/** Throws an error that says what is wrong with `document`. */
export function parseMetadataDocument(clientId: string, document: unknown): OAuthClient {
  const { data, error } = METADATA_DOCUMENT.safeParse(document);
  if (!data) throw new Error(error.issues[0]!.message);
  if (data.client_id !== clientId) throw new Error('Its "client_id" differs from its URL.');
  // ChatGPT's document prefers private_key_jwt, and lists "none" as supported.
  const methods = [
    data.token_endpoint_auth_method ?? "none",
    ...data.token_endpoint_auth_methods_supported ?? [],
  ];
  if (!methods.includes("none")) throw new Error('It must support the authentication method "none".');
  return { id: clientId, name: getClientName(data), redirectUris: data.redirect_uris, secretHash: null };
}

export function describeClient(
  { id, name }: Pick<OAuthClient, "id" | "name">,
  redirectUri: string,
  agent: string | null,
): ClientDescription {
  return {
    client_name: name,
    client_host: isMetadataDocumentUrl(id) ? new URL(id).host : null,
    redirect_host: getRedirectHost(redirectUri),
    agent,
  };
}
