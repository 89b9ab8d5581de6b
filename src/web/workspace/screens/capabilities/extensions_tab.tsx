/** The read-only catalog. Admins also see the health of each plugin's process. */
import { Puzzle } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { DisabledEntry } from "../../../../protocol/deployment.ts";
import type { ExtensionStatus } from "../../../../protocol/http/extension_status.ts";
import type { PluginView } from "../../../plugin_host/types.ts";
import { useApp, useText } from "../../state/app.ts";
import { useUser } from "../../state/user.ts";
import { Boundary, EmptyState, ErrorNotice, Pending } from "../../ui/feedback.tsx";
import { getPluginIcon } from "../../ui/icons.tsx";
import { useLoaded } from "../../ui/tasks.ts";
import { useResume } from "../../ui/use_resume.ts";
import { DISABLED_EXTENSIONS_ROUTE, DisabledExtensions } from "./disabled_extensions.tsx";
import { Grants } from "./grants.tsx";
import { Health } from "./health.tsx";
import { KernelNotice } from "./kernel_notice.tsx";

export function ExtensionsTab() {
  const t = useText();
  const { gateway } = useApp();
  const { me, plugins } = useUser();
  const health = useLoaded(async () =>
    me.is_admin
      ? await Promise.all([
        gateway.get<ExtensionStatus[]>("/api/extensions"),
        gateway.get<DisabledEntry[]>(DISABLED_EXTENSIONS_ROUTE),
      ])
      : undefined
  );
  useEffect(() => void plugins.refreshListings(), []);
  useResume(plugins.refreshListings);
  if (!plugins.listings.value) {
    return <Pending error={plugins.error.value} onRetry={plugins.refreshListings} />;
  }

  const views = plugins.views.value;
  const [extensions = [], disabledEntries = []] = health.value ?? [];
  const { servers = [], others = [] } = Object.groupBy(
    extensions.filter(({ name }) => !views.some(({ listing }) => listing.plugin === name)),
    ({ mcp_server }) => mcp_server ? "servers" : "others",
  );
  return (
    <>
      <ErrorNotice error={health.error} onRetry={health.reload} />
      {extensions[0] && <KernelNotice kernel={extensions[0].kernel} />}
      {views.length + servers.length + disabledEntries.length === 0 && (
        <EmptyState icon={Puzzle} title={t.noExtensions} text={t.noExtensionsText} />
      )}
      <div class="cards">
        {views.map((view) => (
          <Boundary key={view.listing.namespace} name={`the card of ${view.listing.namespace}`}>
            <PluginCard view={view} extensions={extensions} />
          </Boundary>
        ))}
      </div>
      <ExtensionSection title={t.mcpServers.title} text={t.mcpServers.text} extensions={servers} />
      <ExtensionSection title={t.otherExtensions} text={t.otherExtensionsText} extensions={others} />
      <DisabledExtensions entries={disabledEntries} />
    </>
  );
}

function ExtensionSection(
  { title, text, extensions }: { title: string; text: string; extensions: ExtensionStatus[] },
) {
  if (extensions.length === 0) return null;
  return (
    <section class="stack others">
      <div>
        <h2>{title}</h2>
        <p class="muted">{text}</p>
      </div>
      <div class="cards">
        {extensions.map((extension) => (
          <Card key={extension.name} title={extension.name} detail={<small>{extension.source}</small>}>
            <Grants
              kinds={extension.access}
              permissions={extension.permissions}
              isServer={Boolean(extension.mcp_server)}
            />
            <Health extension={extension} />
          </Card>
        ))}
      </div>
    </section>
  );
}

function PluginCard({ view, extensions }: { view: PluginView; extensions: ExtensionStatus[] }) {
  const t = useText();
  const { title, description } = view;
  const { settings, access, permissions, ui, entry, plugin } = view.listing;
  const extension = extensions.find(({ name }) => name === plugin);
  const status = (
    <small class={settings.enabled ? "state on" : "state"}>{settings.enabled ? t.enabled : t.disabled}</small>
  );
  return (
    <Card icon={view.icon} title={title} detail={status}>
      {description && <p>{description}</p>}
      {view.isUnavailable && <p class="badge warning">{t.moduleUnavailable}</p>}
      {view.isBrowserUnsupported && <p class="muted">{t.browserUnsupportedText}</p>}
      <Grants kinds={access} permissions={permissions} ui={entry ? ui : undefined} />
      {extension && <Health extension={extension} />}
    </Card>
  );
}

function Card(
  { icon, title, detail, children }: {
    icon?: string;
    title: string;
    detail: ComponentChildren;
    children: ComponentChildren;
  },
) {
  const Icon = getPluginIcon(icon);
  return (
    <article class="card extension stack" aria-label={title}>
      <header class="row">
        <span class="tile">
          <Icon />
        </span>
        <div>
          <h2>{title}</h2>
          {detail}
        </div>
      </header>
      {children}
    </article>
  );
}
