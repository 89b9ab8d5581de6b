import type { ExtensionStatus } from "../../../../protocol/http/extension_status.ts";
import { useText } from "../../state/app.ts";
import { CodeBlock } from "../../ui/code_block.tsx";
import { formatMemory, ProcessTable } from "./process_table.tsx";
import { DenialList } from "./denial_list.tsx";

const STATE_TONES = { running: "good", idle: "", restarting: "warning", failed: "danger" };

export function Health({ extension }: { extension: ExtensionStatus }) {
  const { health: labels, mcpServers } = useText();
  const { state, restarts, memory_bytes: memory, last_exit: lastExit, processes, error } = extension;
  const exitLabel = Object.entries(labels.exitKinds).find(([kind]) => kind === extension.last_exit_kind)?.[1];
  const details = [
    state !== "failed" && extension.mcp_server && mcpServers.tools(extension.tools.length),
    state !== "failed" && labels.restarts(restarts),
    memory !== null && formatMemory(memory),
    lastExit && labels.lastExit(lastExit),
    extension.needs_reload && labels.needsReload,
  ];
  return (
    <footer class="health stack">
      <p class="row">
        <span class={`badge ${STATE_TONES[state]}`}>{labels[state]}</span>
        {exitLabel && <span class="badge warning">{exitLabel}</span>}
        <small>{details.filter(Boolean).join(" · ")}</small>
      </p>
      {extension.mcp_server && <DenialList denials={extension.mcp_server.denials} />}
      {processes.length > 0 && <ProcessTable plugin={extension.name} processes={processes} />}
      {error && (
        <CodeBlock caption={state === "failed" ? labels.loadError : labels.reloadError} text={error} />
      )}
    </footer>
  );
}
