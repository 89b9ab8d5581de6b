import type { Context, Hono } from "hono";
import type { Clock } from "../../../lib/async/clock.ts";
import { createTokenBuckets } from "../../../lib/async/token_buckets.ts";
import type { CallFailure } from "../../../protocol/call.ts";
import type { WebhookListing } from "../../../protocol/http/triggers.ts";
import {
  decodeWebhookResponse,
  encodeWebhookRequest,
  MAX_WEBHOOK_BODY_BYTES,
  toWebhookError,
  WEBHOOK_METHODS,
} from "../../../protocol/webhook_messages.ts";
import { ensureWebhookSecret, findWebhook, rotateWebhookSecret } from "../../../storage/triggers/webhooks.ts";
import { isTriggerRegistered, type TriggerCall, type TriggerCaller } from "../../triggers/trigger_caller.ts";
import { createBodyReader } from "../body.ts";
import { getBaseUrl } from "../edge/site.ts";
import type { ApiEnv, OpenEnv, RouteServices } from "../env.ts";
import { createErrorResponse, createJsonResponse, createUnauthorizedError, HttpError } from "../responses.ts";

/** Outside `/api/`, the edge requires no credential, and logs only the first segment of a path. */
const DELIVERY_PATH = "/webhooks/";
const SECRET_PATTERN = /^bh_hook_[0-9a-f]{64}$/;
/** A URL accepts a burst of this many seconds of `limits.webhook_requests_per_second`. */
const BURST_SECONDS = 10;

const createNotFoundResponse = () => createErrorResponse(404, "Not found.");
const createFailureResponse = (failure: CallFailure) => createErrorResponse(...toWebhookError(failure));

/** The routes with which users list and rotate their webhook URLs. */
export function addWebhookRoutes(
  api: Hono<ApiEnv>,
  { authorize, config, db, registry }: RouteServices,
): void {
  /** The caller's own webhooks, and for an admin the shared ones. */
  function listVisibleWebhooks({ caller: { principal } }: ApiEnv["Bindings"]) {
    return registry.catalog.plugins.flatMap(({ spec, registration }) =>
      registration.webhooks.filter((info) =>
        authorize(principal, "list", { kind: "webhook", plugin: spec.name, ...info })
      )
        .map(({ name, scope }) => ({
          listing: { plugin: spec.name, name, scope },
          key: { plugin: spec.dataKey, name, userId: scope === "shared" ? null : principal.userId },
        }))
    );
  }

  function addUrl(c: Context<ApiEnv>, listing: Omit<WebhookListing, "url">, secret?: string): WebhookListing {
    if (!secret) throw createUnauthorizedError();
    return {
      ...listing,
      url: getBaseUrl(config.server, c.req.raw) + DELIVERY_PATH + secret,
    };
  }

  api.get("/api/webhooks", async (c) => {
    const listings = listVisibleWebhooks(c.env)
      .map(async ({ listing, key }) => addUrl(c, listing, await ensureWebhookSecret(db, key)));
    return createJsonResponse(await Promise.all(listings));
  });

  api.post("/api/webhooks/:plugin/:name/rotate", async (c) => {
    const { plugin, name } = c.req.param();
    const webhook = listVisibleWebhooks(c.env)
      .find(({ listing }) => listing.plugin === plugin && listing.name === name);
    const { caller, requestId } = c.env;
    if (
      !webhook || !authorize(caller.principal, "manage", { kind: "webhook", ...webhook.listing }, requestId)
    ) {
      throw new HttpError(404, "No such webhook.");
    }
    const event = { userId: caller.principal.userId, plugin, target: name, via: "http", requestId } as const;
    return createJsonResponse(addUrl(c, webhook.listing, await rotateWebhookSecret(db, webhook.key, event)));
  });
}

/** The route that senders call. The secret in its URL is the only credential. */
export function addWebhookDeliveryRoute(
  open: Hono<OpenEnv>,
  { db, log, registry }: RouteServices,
  triggerCaller: TriggerCaller,
  clock: Clock,
): void {
  const takeToken = createTokenBuckets(clock, BURST_SECONDS);
  // Separate upload slots, so that senders' stalled bodies block no signed-in user's.
  const bodyReader = createBodyReader(clock);

  async function findCall(secret: string, requestId: string): Promise<TriggerCall | undefined> {
    const key = SECRET_PATTERN.test(secret) && await findWebhook(db, secret);
    if (!key) return;
    const plugin = registry.catalog.plugins.find(({ spec }) => spec.dataKey === key.plugin);
    const target = { kind: "webhook", owner: "", name: key.name } as const;
    return plugin && { plugin, target, userId: key.userId, requestId };
  }

  open.all(`${DELIVERY_PATH}*`, async (c) => {
    const { raw: request } = c.req;
    const call = await findCall(c.env.path.slice(DELIVERY_PATH.length), c.env.requestId);
    if (!call || !isTriggerRegistered(call)) return createNotFoundResponse();
    const { plugin: { spec }, target: { name }, userId } = call;
    // Not the secret, or rotating it would reset the limits.
    const limitKey = `webhook ${spec.name} ${name} ${userId}`;
    const waitMs = takeToken(limitKey, spec.limits.webhookRequestsPerSecond);
    if (waitMs > 0) {
      const headers = { "retry-after": String(Math.ceil(waitMs / 1000)) };
      return createErrorResponse(429, "Too many requests to this webhook.", headers);
    }
    if (!await triggerCaller.resolvePrincipal(call, "use")) return createNotFoundResponse();
    if (!WEBHOOK_METHODS.includes(request.method)) {
      const allow = WEBHOOK_METHODS.join(", ");
      return createErrorResponse(405, `A webhook accepts the methods ${allow}.`, { allow });
    }
    const body = await bodyReader.readBytes(request, MAX_WEBHOOK_BODY_BYTES, userId ?? limitKey);
    if (body === null) return createFailureResponse({ kind: "input_too_large" });
    const outcome = await triggerCaller.callTrigger(
      call,
      JSON.stringify(encodeWebhookRequest(request, body)),
    );
    if (!outcome) return createNotFoundResponse();
    if (!outcome.ok) return createFailureResponse(outcome.failure);
    const response = decodeWebhookResponse(outcome.json);
    if (!response) log.error("malformed webhook response", { plugin: spec.name, name });
    return response ?? createFailureResponse({ kind: "failed" });
  });
}
