import { createAccessPolicy } from "../../protocol/access/policy.ts";
import type { Actor, Operation, Resource } from "../../protocol/access/types.ts";
import type { Events } from "../events/types.ts";
import type { CatalogSource } from "../plugins/catalog.ts";
import { cachePerCatalog } from "../plugins/catalog_cache.ts";

/**
 * The one access decision, for dispatch and for every listing. The caller must answer a denial like a resource that
 * does not exist. `requestId` is recorded with the denial.
 */
export type Authorize = (
  actor: Actor,
  operation: Operation,
  resource: Resource,
  requestId?: string,
) => boolean;

/** Decides by the rules of the current catalog, so a reload applies at once. */
export function createAuthorizer(registry: CatalogSource, events: Events): Authorize {
  const getPolicy = cachePerCatalog(registry, createAccessPolicy);
  return (actor, operation, resource, requestId) => {
    if (getPolicy()(actor, operation, resource)) return true;
    if (operation === "list") return false;
    const isTrigger = "trigger" in actor;
    events.emit({
      type: "access.denied",
      userId: (isTrigger ? actor.user : actor)?.userId,
      plugin: resource.kind === "plugin"
        ? resource.name
        : "plugin" in resource
        ? resource.plugin ?? undefined
        : undefined,
      target: resource.name,
      outcome: "denied",
      detail: resource.kind,
      via: isTrigger ? actor.trigger : undefined,
      requestId,
    });
    return false;
  };
}
