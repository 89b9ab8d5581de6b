/** Adapts the arguments of `registerSchedule` and `registerWebhook` to a registration and a `Handler`. */
import { assertCondition } from "../../lib/errors.ts";
import { assertKnownKeys } from "../../lib/json/known_keys.ts";
import { isObject, parseJson } from "../../lib/json/parse.ts";
import { quoteValue } from "../../lib/text/escape.ts";
import {
  WEBHOOK_ORIGIN,
  type WebhookRequest,
  type WebhookResponse,
} from "../../protocol/webhook_messages.ts";
import type { Schedule, Webhook } from "../../sdk/types/triggers.ts";
import { createActionContext } from "./context.ts";
import type { Handler } from "./handlers.ts";

const KEYS = {
  schedule: ["name", "cron", "timezone", "scope", "handler"],
  webhook: ["name", "scope", "handler"],
};

/** Returns the data that `extendRegistration` checks, or `null` if `trigger` has no handler. */
export function describeTrigger(kind: keyof typeof KEYS, trigger: unknown): unknown {
  if (!isObject(trigger)) return null;
  assertKnownKeys(trigger, KEYS[kind], `${kind} ${quoteValue(trigger.name)}`);
  const { name, cron, timezone, scope, handler } = trigger;
  return typeof handler === "function" ? { name, cron, timezone, scope } : null;
}

export function createScheduleHandler(schedule: Schedule): Handler {
  return async (_input, scope) => void await schedule.handler(createActionContext(scope));
}

export function createWebhookHandler(webhook: Webhook, name: string): Handler {
  return async (input, scope): Promise<WebhookResponse> => {
    const { method, query, headers, body } = parseJson(input) as WebhookRequest;
    const request = new Request(`${WEBHOOK_ORIGIN}/${name}${query}`, {
      method,
      headers,
      body: method === "GET" || method === "HEAD" ? null : Uint8Array.fromBase64(body),
    });
    const response = await webhook.handler(request, createActionContext(scope)) ??
      new Response(null, { status: 204 });
    assertCondition(
      response instanceof Response && response.status >= 200,
      `The handler of webhook "${name}" must return a Response with a status from 200 to 599, or nothing`,
    );
    const bytes = await response.bytes();
    return { status: response.status, headers: [...response.headers], body: bytes.toBase64() };
  };
}
