import type { Install } from "../sdk/types/plugin_api.ts";
import type { LoadRequest } from "../protocol/ipc/messages.ts";
import { parseConfig } from "./host/schemas/config_schema.ts";
import type { Installation } from "./host/installation.ts";

/** Imports each entry and runs its `install`. */
export async function loadPlugin(
  { entries, config }: LoadRequest,
  installation: Installation,
): Promise<void> {
  for (const { path, exportName } of entries) {
    // Only with a computed specifier do the plugin's own imports obey --allow-read.
    const module = await import(`file://${path.split("/").map(encodeURIComponent).join("/")}`);
    const install: Install | undefined = module[exportName];
    if (typeof install !== "function") {
      throw new Error(`${path} does not export a function named "${exportName}".`);
    }
    await install(installation.createHost(path), await parseConfig(module, config));
  }
}
