import type { Denial } from "../../../../protocol/mcp_server.ts";
import { useText } from "../../state/app.ts";

/** What an MCP server was denied, each with the config line that grants it. */
export function DenialList({ denials }: { denials: Denial[] }) {
  const labels = useText().mcpServers;
  if (denials.length === 0) return null;
  return (
    <details class="denials" open>
      <summary>{labels.denials}</summary>
      <small>{labels.denialsText}</small>
      <ul>
        {denials.map(({ kind, subject, grant }) => (
          <li key={`${kind} ${subject}`}>
            <span class="badge warning">{kind}</span> {subject}
            <div>{grant ? <code>{grant}</code> : <small>{labels.notGrantable}</small>}</div>
          </li>
        ))}
      </ul>
    </details>
  );
}
