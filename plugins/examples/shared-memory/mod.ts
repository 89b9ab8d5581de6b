/**
 * Gives the agent a `/memories/` directory that all of a user's conversations share.
 * With `config: { shared: true }`, every user shares the same one.
 */
import { type Host, storeBackend } from "bulkhead";

export const configSchema = {
  type: "object",
  properties: { shared: { type: "boolean" } },
  additionalProperties: false,
};

export function install(host: Host, config: Record<string, unknown>) {
  host.registerBackendRoute("/memories/", storeBackend({ shared: config.shared === true }));
}
