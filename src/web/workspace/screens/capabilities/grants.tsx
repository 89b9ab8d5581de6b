import { ShieldAlert, ShieldCheck } from "lucide-preact";
import type { PluginSpec } from "../../../../protocol/deployment.ts";
import type { AccessKind, PermissionListing } from "../../../../protocol/http/plugin_listing.ts";
import { useText } from "../../state/app.ts";

/** What a plugin may access. Only admins have `permissions`. `ui` is given for a plugin that has browser code. */
export function Grants(
  { kinds, permissions, ui, isServer }: {
    kinds: AccessKind[];
    permissions: PermissionListing | null;
    ui?: PluginSpec["ui"];
    isServer?: boolean;
  },
) {
  const { grants: labels, access, mcpServers } = useText();
  const externalAccess = (["net", "read", "write", "env", "connections"] as const)
    .filter((kind) => kinds.includes(kind))
    .map((kind) => permissions ? labels[kind](permissions[kind].join(", ")) : labels.withoutDetails[kind]);
  const granted = [
    ...externalAccess,
    ...permissions?.execute?.length ? [mcpServers.execute(permissions.execute.join(", "))] : [],
    ...(["shared_store", "middleware", "routes", "replace_tools", "schedules", "webhooks"] as const)
      .filter((kind) => kinds.includes(kind))
      .map((kind) => isServer && kind === "shared_store" ? mcpServers.sharedFiles : labels[kind]),
    ...ui === "any_browser" ? [labels.anyBrowser] : [],
    ...ui === "trusted" ? [labels.trusted] : [],
  ];
  const confined = [
    ...externalAccess.length === 0 ? [labels.none] : [],
    ...kinds.includes("data") ? [labels.data] : [],
    ...ui && ui !== "trusted" ? [labels.sandboxed] : [],
  ];
  return (
    <ul class="grants" aria-label={access}>
      {granted.map((text) => (
        <li key={text} class="granted">
          <ShieldAlert />
          {text}
        </li>
      ))}
      {confined.map((text) => (
        <li key={text}>
          <ShieldCheck />
          {text}
        </li>
      ))}
    </ul>
  );
}
