/** A plugin's page, or the reason why it cannot be shown. It returns by itself once that reason has gone. */
import { Puzzle } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { isThreadId } from "../../plugin_api/protocol.ts";
import { LISTING_POLL_INTERVAL_MS } from "../../plugin_host/listings.ts";
import { Screen } from "../shell/screen.tsx";
import { useApp, useIsChinese, useText } from "../state/app.ts";
import { getCapabilitiesPath } from "../state/router.ts";
import { useUser } from "../state/user.ts";
import { Link } from "../ui/button.tsx";
import { EmptyState, Notice, Pending } from "../ui/feedback.tsx";

interface SurfaceProps {
  namespace: string;
  surfaceId: string;
}

export function SurfaceScreen({ namespace, surfaceId }: SurfaceProps) {
  const t = useText();
  const { plugins, notices } = useUser();
  const isChinese = useIsChinese();
  const threadParameter = useApp().router.getParameter("thread");
  const threadId = isThreadId(threadParameter) ? threadParameter : undefined;
  const [hasFailed, setFailed] = useState(false);
  const view = plugins.views.value.find(({ listing }) => listing.namespace === namespace);
  const surface = view?.surfaces.find(({ id }) => id === surfaceId);
  const isLoading = view ? view.isLoading : !plugins.listings.value;
  const isEnabled = view?.listing.settings.enabled === true;
  const isReachable = !plugins.error.value;
  const isInterrupted = !isLoading && !(isEnabled && isReachable);

  useEffect(() => {
    if (!isInterrupted) return;
    const timer = setInterval(plugins.refreshListings, LISTING_POLL_INTERVAL_MS);
    return () => {
      clearInterval(timer);
      setFailed(false);
    };
  }, [isInterrupted]);

  function renderBody() {
    if (isLoading) {
      return (
        <div class="page">
          <Pending error={plugins.error.value} onRetry={plugins.refreshListings} />
        </div>
      );
    }
    if (surface && !hasFailed) {
      return (
        <Mount
          key={`${threadId} ${notices.connectCount.value}`}
          {...{ namespace, surfaceId, threadId }}
          onFail={() => setFailed(true)}
        />
      );
    }
    const failureText = view?.isBrowserUnsupported ? t.browserUnsupportedText : t.surfaceFailedText;
    const cause = isEnabled ? failureText : view ? t.surfaceDisabledText : t.surfaceMissingText;
    return (
      <EmptyState icon={Puzzle} title={t.surfaceUnavailable} text={cause}>
        <Link to={getCapabilitiesPath("extensions")} class="button plain">{t.seeExtensions}</Link>
      </EmptyState>
    );
  }

  const title = isChinese && surface?.navigation?.labelZh || surface?.title;
  return (
    <Screen title={title ?? view?.title ?? t.extensions}>
      {!isReachable && !isLoading && <Notice tone="warning">{t.surfaceReconnecting}</Notice>}
      {renderBody()}
    </Screen>
  );
}

function Mount(
  { namespace, surfaceId, threadId, onFail }: SurfaceProps & { threadId?: string; onFail(): void },
) {
  const { plugins } = useUser();
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const mounted = new AbortController();
    plugins.mount(namespace, { surfaceId, threadId }, ref.current!, mounted.signal).catch((error) => {
      if (mounted.signal.aborted) return;
      console.error(`Could not mount ${namespace}/${surfaceId}`, error);
      onFail();
    });
    return () => mounted.abort();
  }, []);
  return <div ref={ref} class="plugin-surface" />;
}
