import { findUserById } from "../../storage/accounts/users.ts";
import { toCaller } from "../accounts/authenticator.ts";
import type { PluginRegistry } from "../plugins/registry.ts";
import type { Services } from "../services.ts";

/** Implements `EgressGatewayApi.isMiddlewareOnly`. */
export async function isMiddlewareOnly(
  { db, registry, authorize }: Pick<Services, "db" | "authorize"> & { registry: PluginRegistry },
  name: string,
  userId: string,
): Promise<boolean> {
  if (!registry.plugins.some(({ spec, isGuard }) => isGuard && spec.name === name)) return false;
  const user = await findUserById(db, userId);
  return !user || !authorize(toCaller(user, false).principal, "list", { kind: "plugin", name });
}
