import { Wrench } from "lucide-preact";
import { ToolName } from "../../chat/tool_name.tsx";
import { useTools } from "../../chat/tool_picker.tsx";
import { Screen } from "../../shell/screen.tsx";
import { useText } from "../../state/app.ts";
import { getCapabilitiesPath } from "../../state/router.ts";
import { Link } from "../../ui/button.tsx";
import { EmptyState, Pending } from "../../ui/feedback.tsx";
import { ExtensionsTab } from "./extensions_tab.tsx";

export function CapabilitiesScreen({ tab }: { tab: "extensions" | "tools" }) {
  const t = useText();
  return (
    <Screen title={t.capabilities}>
      <div class="scroll">
        <div class="page wide stack">
          <nav class="tabs" aria-label={t.capabilities}>
            {(["extensions", "tools"] as const).map((name) => (
              <Link key={name} to={getCapabilitiesPath(name)} aria-current={name === tab && "page"}>
                {t[name]}
              </Link>
            ))}
          </nav>
          <p class="muted">{tab === "tools" ? t.toolsText : t.extensionsText}</p>
          {tab === "tools" ? <ToolsTab /> : <ExtensionsTab />}
        </div>
      </div>
    </Screen>
  );
}

function ToolsTab() {
  const t = useText();
  const { value: tools, error, reload } = useTools();
  if (!tools) return <Pending error={error} onRetry={reload} />;
  if (tools.length === 0) return <EmptyState icon={Wrench} title={t.noTools} text={t.noToolsText} />;
  return (
    <ul class="card rows">
      {tools.map(({ name, description }) => (
        <li key={name}>
          <ToolName name={name} />
          <small>{description}</small>
        </li>
      ))}
    </ul>
  );
}
