/** A webhook's request and response as the JSON of a call, and the rules that filter both. */
import { isObject, parseJson } from "../lib/json/parse.ts";
import { MIB } from "../lib/units.ts";
import type { CallFailure } from "./call.ts";
import { toActionError } from "./failure_text.ts";

export const MAX_WEBHOOK_BODY_BYTES = MIB;
export const WEBHOOK_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/** The origin of `request.url` in a handler. The real URL is a secret. */
export const WEBHOOK_ORIGIN = "https://webhook.invalid";

type HeaderList = [name: string, value: string][];

/** `body` is base64. */
export interface WebhookRequest {
  method: string;
  /** Empty, or with its leading "?". */
  query: string;
  headers: HeaderList;
  body: string;
}

/** `body` is base64. */
export interface WebhookResponse {
  status: number;
  headers: HeaderList;
  body: string;
}

const CREDENTIAL_HEADERS = ["cookie", "proxy-authorization", "x-csrf-token"];
/** Any secret that Bulkhead generates. A proxy can copy a webhook's own into a header such as `X-Original-URI`. */
const BULKHEAD_SECRET = /bh_[a-z_]+_[0-9a-f]{64}/;

/** An allow list, because browsers and proxies act on many headers. The last three are subscription handshakes. */
const RESPONSE_HEADERS = [
  "allow",
  "content-type",
  "retry-after",
  "webhook-allowed-origin",
  "webhook-allowed-rate",
  "x-hook-secret",
];
/** No page can load these as a script, worker or style sheet. */
const INERT_CONTENT_TYPE =
  /^(text\/(plain|xml)|application\/((problem\+)?json|xml|octet-stream|x-www-form-urlencoded))(; ?charset=[\w-]+)?$/i;
/** They also prevent XML from being rendered as a page. */
const FIXED_RESPONSE_HEADERS = {
  "cache-control": "no-store",
  "content-disposition": "attachment",
  "content-security-policy": "sandbox; default-src 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
};
const NULL_BODY_STATUSES = [204, 205, 304];
const MAX_HEADER_LENGTH = 1024;

/** Returns the input of a webhook's call, without any of Bulkhead's own credentials. */
export function encodeWebhookRequest({ method, url, headers }: Request, body: Uint8Array): WebhookRequest {
  return {
    method,
    query: new URL(url).search,
    headers: [...headers].filter(([name, value]) =>
      !CREDENTIAL_HEADERS.includes(name) && !BULKHEAD_SECRET.test(value)
    ),
    body: body.toBase64(),
  };
}

/** Builds the sender's response from the untrusted result of a call. Returns `undefined` if `json` is malformed. */
export function decodeWebhookResponse(json: string): Response | undefined {
  try {
    const result = parseJson(json);
    if (!isObject(result) || !Array.isArray(result.headers)) return;
    const { status, body } = result;
    if (typeof status !== "number" || status < 200 || typeof body !== "string") return;
    const headers = new Headers(FIXED_RESPONSE_HEADERS);
    for (const [name, value] of result.headers) {
      const isAllowed = RESPONSE_HEADERS.includes(name) && typeof value === "string" &&
        value.length <= MAX_HEADER_LENGTH && /^[ -~]*$/.test(value);
      if (isAllowed) headers.set(name, value);
    }
    if (!INERT_CONTENT_TYPE.test(headers.get("content-type") ?? "")) {
      headers.set("content-type", "text/plain; charset=utf-8");
    }
    const bytes = NULL_BODY_STATUSES.includes(status) ? null : Uint8Array.fromBase64(body);
    return new Response(bytes, { status, headers });
  } catch {
    return undefined;
  }
}

/** The status and `detail` that a webhook's sender gets. */
export function toWebhookError(failure: CallFailure): [status: number, detail: string] {
  if (failure.kind === "input_too_large") {
    return [413, `The webhook's body exceeds ${MAX_WEBHOOK_BODY_BYTES / MIB} MiB.`];
  }
  const [status, detail] = toActionError(failure);
  // The sender is not a user, so it is not told which connection is affected.
  if (failure.kind.startsWith("connection_")) {
    return [status, "A connection that the webhook needs is not available."];
  }
  return [
    status,
    failure.kind === "public"
      ? detail
      : detail.replace("Plugin action", "Webhook").replace("plugin action", "webhook"),
  ];
}
