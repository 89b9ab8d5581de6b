import { MIB } from "../../../../lib/units.ts";
import type { ProcessListing } from "../../../../protocol/http/extension_status.ts";
import { useText } from "../../state/app.ts";

export function formatMemory(bytes: number): string {
  return `${Math.round(bytes / MIB)} MB`;
}

export function ProcessTable({ plugin, processes }: { plugin: string; processes: ProcessListing[] }) {
  const labels = useText().processes;
  return (
    <div class="processes" role="group" aria-label={labels.title(plugin)} tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th scope="col">{labels.user}</th>
            <th scope="col">PID</th>
            <th scope="col">{labels.memory}</th>
            <th scope="col">CPU</th>
          </tr>
        </thead>
        <tbody>
          {processes.map((process) => (
            <tr key={process.instance}>
              <td>{process.username ?? process.user_id ?? labels.shared}</td>
              <td>{process.pid}</td>
              <td>{formatMemory(process.memory_bytes)}</td>
              <td>{Math.round(process.cpu_percent)}%</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
