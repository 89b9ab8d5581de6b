import { join } from "node:path";
import { type HostPaths, INSTALL_ROOT, resolvePaths } from "../src/launcher/config/paths.ts";

/** The config and the cache default to the application's directory, because a host deploys nothing else. */
export function resolveDeploymentPaths(home?: string): HostPaths {
  return resolvePaths({
    home,
    configFile: Deno.env.get("BULKHEAD_CONFIG") || join(INSTALL_ROOT, "deploy/config.yaml"),
    cache: Deno.env.get("BULKHEAD_CACHE") || join(INSTALL_ROOT, "dist/cache"),
  });
}
