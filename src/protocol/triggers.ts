/** What the gateway, the sandbox and `testPlugin` share about schedules and webhooks. */
import type { Principal } from "../sdk/types/plugin_api.ts";

export const TRIGGER_GRANTS = ["schedules", "webhooks"] as const;
export type TriggerGrant = typeof TRIGGER_GRANTS[number];

/** The `userId` of a call that runs as the plugin itself. It is also the owner of the shared store's records. */
export const INTERNAL_USER_ID = "";

/** The caller of a trigger with `scope: "shared"`. */
export const INTERNAL_PRINCIPAL: Principal = Object.freeze({
  userId: INTERNAL_USER_ID,
  isAdmin: false,
  isInternal: true,
  roles: Object.freeze([]),
});
