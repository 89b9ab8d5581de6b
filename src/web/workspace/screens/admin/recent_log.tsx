import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { LogLine } from "../../../../lib/log/recent_lines.ts";
import { useApp, useText } from "../../state/app.ts";
import { Pending } from "../../ui/feedback.tsx";
import { useFormats } from "../../ui/formats.ts";
import { usePolled } from "./use_polled.ts";

/** Requests the lines only while it is open. */
export function RecentLog({ plugin }: { plugin: string }) {
  const labels = useText().admin.plugins;
  const [isOpen, setIsOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
      <summary>{labels.log}</summary>
      {isOpen && <LogLines plugin={plugin} />}
    </details>
  );
}

function LogLines({ plugin }: { plugin: string }) {
  const labels = useText().admin.plugins;
  const { gateway } = useApp();
  const { formatDateTime } = useFormats();
  const container = useRef<HTMLDivElement>(null);
  const { value: lines, error, reload } = usePolled(() =>
    gateway.get<LogLine[]>(`/api/admin/logs?${new URLSearchParams({ plugin })}`)
  );
  useLayoutEffect(() => container.current?.scrollTo(0, container.current.scrollHeight), [!lines?.length]);
  if (!lines) return <Pending error={error} onRetry={reload} />;
  if (lines.length === 0) return <p class="muted">{labels.emptyLog}</p>;
  return (
    <div ref={container} class="log-lines" role="group" aria-label={labels.logOf(plugin)} tabIndex={0}>
      {lines.map(({ time, level, text }, index) => (
        <div key={index} class={level}>
          <time dateTime={time}>{formatDateTime(time)}</time> {level} {text}
        </div>
      ))}
    </div>
  );
}
