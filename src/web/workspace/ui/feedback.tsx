/** Loading, empty and error states. */
import { CircleAlert, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { getErrorMessage } from "../../../lib/errors.ts";
import type { AccountErrorCode } from "../../../protocol/http/account_errors.ts";
import { useText } from "../state/app.ts";
import { GatewayError, isUnreachable } from "../state/gateway.ts";
import type { Text } from "../text/en.ts";
import { Button } from "./button.tsx";
import { useFormats } from "./formats.ts";
import { useResume } from "./use_resume.ts";

const RETRY_INTERVAL_MS = 10_000;
const TONE_ICONS = { info: Info, warning: TriangleAlert, danger: CircleAlert };

export function Notice(
  { tone, action, takesFocus, children }: {
    tone: keyof typeof TONE_ICONS;
    action?: ComponentChildren;
    /** Scrolls into view and takes the focus when it appears. */
    takesFocus?: boolean;
    children: ComponentChildren;
  },
) {
  const Icon = TONE_ICONS[tone];
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!takesFocus) return;
    ref.current!.scrollIntoView({ block: "nearest" });
    ref.current!.focus({ preventScroll: true });
  }, []);
  return (
    <div
      ref={ref}
      tabIndex={takesFocus ? -1 : undefined}
      class={`notice ${tone}`}
      role={tone === "info" ? undefined : "alert"}
    >
      <Icon />
      <p>{children}</p>
      {action}
    </div>
  );
}

/** A message of the server's, which is English. It stays below its `translation`, because it has the specifics. */
export function ServerDetail({ detail, translation }: { detail?: string; translation?: string }) {
  return <>{translation ?? detail}{translation && <small lang="en">{detail}</small>}</>;
}

function describeError(error: unknown, t: Text, formatDateTime: (isoTime: string) => string): string {
  if (!(error instanceof GatewayError)) return getErrorMessage(error);
  const { code = "", value = 0, resets_at: resetTime } = error.body ?? {};
  if (code === "budget_exceeded" && resetTime) return t.admin.usage.budgetExceeded(formatDateTime(resetTime));
  if (Object.hasOwn(t.accountErrors, code)) return t.accountErrors[code as AccountErrorCode](value);
  return error.detail || (error.status ? t.httpError(error.status) : t.offline);
}

interface ErrorNoticeProps {
  error: unknown;
  takesFocus?: boolean;
  /** Also called without a click while the gateway is unreachable, unless `isRetryManual`. */
  onRetry?(): void;
  isRetryManual?: boolean;
}

/** Shows nothing while there is no error. */
export function ErrorNotice({ error, takesFocus, onRetry, isRetryManual }: ErrorNoticeProps) {
  const t = useText();
  const isRetrying = onRetry && !isRetryManual && isUnreachable(error);
  useResume(() => isRetrying && onRetry(), isRetrying ? RETRY_INTERVAL_MS : undefined);
  const { formatDateTime } = useFormats();
  if (!error) return null;
  return (
    <Notice
      tone="danger"
      takesFocus={takesFocus}
      action={onRetry && <Button class="small" onClick={() => onRetry()}>{t.retry}</Button>}
    >
      {describeError(error, t, formatDateTime)}
    </Notice>
  );
}

export function Busy({ children }: { children?: string }) {
  const t = useText();
  return (
    <p class="busy">
      <LoaderCircle class="spin" />
      {children ?? t.loading}
    </p>
  );
}

/** A spinner, or the load error with a retry button. */
export function Pending({ error, onRetry }: { error: unknown; onRetry(): void }) {
  return error ? <ErrorNotice error={error} onRetry={onRetry} /> : <Busy />;
}

export function EmptyState(
  { icon: Icon, title, text, children }: {
    icon: LucideIcon;
    title: string;
    text: string;
    children?: ComponentChildren;
  },
) {
  return (
    <div class="empty-state">
      <span class="tile large">
        <Icon />
      </span>
      <h2>{title}</h2>
      <p class="muted">{text}</p>
      {children}
    </div>
  );
}

/** An error boundary: logs an error in `children`, and renders `fallback` instead. */
export function Boundary(
  { name, fallback, children }: { name: string; fallback?: ComponentChildren; children: ComponentChildren },
) {
  const [error] = useErrorBoundary((thrown) => console.error(`Could not show ${name}`, thrown));
  return <>{error ? fallback : children}</>;
}
