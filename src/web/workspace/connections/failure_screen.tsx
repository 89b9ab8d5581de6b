import type { ConnectionFailure } from "../../../protocol/http/page_settings.ts";
import { Panel } from "../screens/entry.tsx";
import { useText } from "../state/app.ts";
import { Notice, ServerDetail } from "../ui/feedback.tsx";

/** The page on which an OAuth authorization ends if it fails. */
export function ConnectionFailureScreen(
  { failure: { status, detail, backUrl } }: { failure: ConnectionFailure },
) {
  const { connections: t } = useText();
  return (
    <Panel title={t.states.missing} text={t.failedText}>
      <Notice tone="danger">
        <ServerDetail detail={detail} translation={t.failures[status]} />
      </Notice>
      <a class="button primary" href={backUrl}>{t.back}</a>
    </Panel>
  );
}
