/** A plugin that misbehaves on request, to show what the host does about it. Off by default. */
import type { Host } from "bulkhead";
import { CPU_LOADS } from "./cpu_load.ts";
import { FAULTS } from "./faults.ts";
import { createLinkProbe, PERMISSION_PROBES } from "./permission_probes.ts";

export const configSchema = {
  type: "object",
  properties: { enabled: { type: "boolean" } },
  additionalProperties: false,
};

export function install(host: Host, config: Record<string, unknown>) {
  // `install` runs once in each process, so a new value shows that the host has started another.
  const instance = crypto.randomUUID();
  const handlers = {
    status: () => ({ instance }),
    ...FAULTS,
    ...CPU_LOADS,
    ...PERMISSION_PROBES,
    link: createLinkProbe(host.dataDir),
  };
  host.plugin({
    namespace: "bulkhead.chaos",
    title: "Chaos",
    description: "Hangs, crashes and pries on request, so that you can watch the host contain it.",
    enabled: config.enabled === true,
    frontend: { module: "chaos.v1", root: new URL("./", import.meta.url) },
    backend: Object.entries(handlers).map(([name, handler]) => ({ name, handler })),
  });
}
