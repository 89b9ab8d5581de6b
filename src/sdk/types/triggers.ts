import type { Awaitable, Context } from "./plugin_api.ts";

/**
 * Who a schedule or webhook runs as. `shared`: the plugin itself, with `principal.isInternal`, an empty `userId`, and
 * `sharedStore` as its `store`. `per_user`: a user, with that user's `store` and connections.
 * ```ts
 * const scope: TriggerScope = "per_user";
 * ```
 */
export type TriggerScope = "shared" | "per_user";

/**
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const schedule: Schedule = {
 *   name: "reset",
 *   cron: "0 6 * * MON-FRI",
 *   timezone: "Europe/Oslo",
 *   handler: ({ sharedStore }) => sharedStore.set("count", 0),
 * };
 * await using plugin = await testPlugin((host) => host.registerSchedule(schedule));
 * await plugin.schedule("reset");
 * assert.equal(await plugin.sharedStore.get("count"), 0);
 * ```
 */
export interface Schedule {
  name: string;
  /** Five fields, or six with seconds first. */
  cron: string;
  /** An IANA time zone. Default: `UTC`. */
  timezone?: string;
  /** Default: `shared`. */
  scope?: TriggerScope;
  /** Its result is ignored. */
  handler(context: Context): unknown;
}

/**
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const webhook: Webhook = { name: "echo", handler: async (request) => new Response(await request.text()) };
 * await using plugin = await testPlugin((host) => host.registerWebhook(webhook));
 * assert.equal(await (await plugin.webhook("echo", { body: "hello" })).text(), "hello");
 * ```
 */
export interface Webhook {
  name: string;
  /** Default: `shared`. With `per_user`, each user has a URL. */
  scope?: TriggerScope;
  /** `request.url` has the sender's query, and not the secret URL. Returning nothing answers 204. */
  handler(request: Request, context: Context): Awaitable<Response | void>;
}
