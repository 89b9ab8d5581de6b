/** Compares the grants of a running version with those in the current config. */
import { canShareStore, type PluginSpec } from "../../protocol/deployment.ts";

type ListGrant = "net" | "read" | "write" | "env" | "connections" | "agent" | "triggers";

const isSameGrant = (current: string, previous: string) => current === previous;
const coversPath = (current: string, previous: string) => `${previous}/`.startsWith(`${current}/`);

/** Whether a current grant includes a previous one. An inclusion that is not recognized counts as a revocation. */
const COVERS: Record<ListGrant, (current: string, previous: string) => boolean> = {
  net: (current, previous) => current === previous || current === previous.replace(/:\d+$/, ""),
  read: coversPath,
  write: coversPath,
  env: isSameGrant,
  connections: isSameGrant,
  agent: isSameGrant,
  triggers: isSameGrant,
};

/** Returns the config keys under which `previous` has access that `current` does not grant. */
export function listRevokedGrants(previous: PluginSpec, current: PluginSpec): string[] {
  const revoked = (Object.keys(COVERS) as ListGrant[])
    .filter((kind) =>
      previous.permissions[kind].some((grant) =>
        !current.permissions[kind].some((candidate) => COVERS[kind](candidate, grant))
      )
    )
    .map((kind) => `permissions.${kind}`);
  const isExecutable = (path: string) =>
    current.permissions.execute?.some((grant) => coversPath(grant, path));
  if (previous.permissions.execute?.every(isExecutable) === false) revoked.push("permissions.execute");
  if (previous.permissions.data && !current.permissions.data) revoked.push("permissions.data");
  if (previous.permissions.sharedStore && !canShareStore(current)) revoked.push("permissions.shared_store");
  if (previous.isolation === "shared" && current.isolation === "per_user") revoked.push("isolation");
  if (previous.ui !== "sandboxed" && current.ui !== "trusted" && current.ui !== previous.ui) {
    revoked.push("ui");
  }
  return revoked;
}
