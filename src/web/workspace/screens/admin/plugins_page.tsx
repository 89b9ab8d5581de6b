import { Puzzle } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { DisabledEntry } from "../../../../protocol/deployment.ts";
import type { ExtensionStatus } from "../../../../protocol/http/extension_status.ts";
import type { ScheduleListing } from "../../../../protocol/http/triggers.ts";
import { useApp, useText } from "../../state/app.ts";
import { Link } from "../../ui/button.tsx";
import { EmptyState, ErrorNotice, Pending } from "../../ui/feedback.tsx";
import { DISABLED_EXTENSIONS_ROUTE, DisabledExtensions } from "../capabilities/disabled_extensions.tsx";
import { Grants } from "../capabilities/grants.tsx";
import { Health } from "../capabilities/health.tsx";
import { KernelNotice } from "../capabilities/kernel_notice.tsx";
import { getEventsPath } from "./event_filters.tsx";
import { RecentLog } from "./recent_log.tsx";
import { ScheduleList } from "./schedule_list.tsx";
import { usePolled } from "./use_polled.ts";

export function PluginsPage() {
  const t = useText();
  const { gateway } = useApp();
  const { value, error, reload } = usePolled(() =>
    Promise.all([
      gateway.get<ExtensionStatus[]>("/api/extensions"),
      gateway.get<ScheduleListing[]>("/api/admin/schedules"),
      gateway.get<DisabledEntry[]>(DISABLED_EXTENSIONS_ROUTE),
    ])
  );
  if (!value) return <Pending error={error} onRetry={reload} />;
  const [plugins, schedules, disabledEntries] = value;
  if (plugins.length + disabledEntries.length === 0) {
    return <EmptyState icon={Puzzle} title={t.noExtensions} text={t.noExtensionsText} />;
  }
  return (
    <>
      <ErrorNotice error={error} onRetry={reload} />
      {plugins[0] && <KernelNotice kernel={plugins[0].kernel} />}
      {plugins.map((plugin) => (
        <PluginCard key={plugin.name} plugin={plugin}>
          <ScheduleList
            schedules={schedules.filter((schedule) => schedule.plugin === plugin.name)}
            onRun={reload}
          />
        </PluginCard>
      ))}
      <DisabledExtensions entries={disabledEntries} />
    </>
  );
}

function PluginCard({ plugin, children }: { plugin: ExtensionStatus; children: ComponentChildren }) {
  const t = useText();
  const labels = t.admin.plugins;
  const { name, source, access, permissions, tools, ui } = plugin;
  return (
    <article class="card extension plugin-status stack" aria-label={name}>
      <div class="halves">
        <div class="stack">
          <header>
            <h2>{name}</h2>
            <small>{plugin.mcp_server ? `${t.disabledEntries.kinds.mcp_server} · ${source}` : source}</small>
          </header>
          <Grants
            kinds={access}
            permissions={permissions}
            ui={ui === "sandboxed" ? undefined : ui}
            isServer={Boolean(plugin.mcp_server)}
          />
        </div>
        <Health extension={plugin} />
      </div>
      {children}
      {tools.length > 0 && (
        <details>
          <summary>{labels.tools(tools.length)}</summary>
          <p>
            <code>{tools.join(", ")}</code>
          </p>
        </details>
      )}
      <RecentLog plugin={name} />
      <Link to={getEventsPath({ plugin: name })}>{labels.events}</Link>
    </article>
  );
}
