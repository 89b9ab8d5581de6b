/** The authorization endpoint's page. It is outside the shell, so no plugin code runs beside it. */
import { useState } from "preact/hooks";
import type { CurrentUser } from "../../../protocol/http/accounts.ts";
import type { ConsentRequest } from "../../../protocol/http/oauth.ts";
import { useApp, useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";
import { ErrorNotice, Notice, Pending } from "../ui/feedback.tsx";
import { useLoaded, useTask } from "../ui/tasks.ts";
import { Panel } from "./entry.tsx";

const ROUTE = "/api/oauth/consent";

export function ConsentScreen({ me }: { me: CurrentUser }) {
  const t = useText();
  const { gateway } = useApp();
  const query = location.search;
  const request = useLoaded(() => gateway.get<ConsentRequest>(ROUTE + query), { isConstant: true });
  return (
    <Panel title={t.consentTitle} text={t.consentText(me.username)}>
      {request.value
        ? <Decision request={request.value} query={query} />
        : <Pending error={request.error} onRetry={request.reload} />}
    </Panel>
  );
}

function Decision({ request, query }: { request: ConsentRequest; query: string }) {
  const t = useText();
  const { gateway } = useApp();
  // A redirect to an application's scheme leaves this page open.
  const [isDecided, setDecided] = useState(false);
  const decision = useTask(async (approved: boolean) => {
    const { redirect_to } = await gateway.post<{ redirect_to: string }>(ROUTE, { query, approved });
    setDecided(true);
    location.replace(redirect_to);
  });

  if (isDecided) return <Notice tone="info">{t.consentDone}</Notice>;
  if (request.error) {
    return (
      <>
        <Notice tone="danger">{request.error}</Notice>
        <ErrorNotice error={decision.error} />
        <Button onClick={() => decision.run(false)}>{t.consentReturn(request.redirect_host)}</Button>
      </>
    );
  }
  return (
    <>
      <dl class="consent">
        <dt>{t.consentClient}</dt>
        <dd>
          <strong dir="auto">{request.client_name}</strong>
        </dd>
        <dt>{t.consentPublisher}</dt>
        <dd>{request.client_host ?? t.consentUnverified}</dd>
        <dt>{t.consentRedirect}</dt>
        <dd>
          <strong>{request.redirect_host}</strong>
        </dd>
        <dt>{t.consentAccess}</dt>
        <dd>{request.agent === null ? t.consentAllTools : t.consentAgentTools(request.agent)}</dd>
      </dl>
      <Notice tone="warning">{request.is_local ? t.consentLocalWarning : t.consentWarning}</Notice>
      <ErrorNotice error={decision.error} />
      <div class="form-actions">
        <Button aria-disabled={decision.busy} onClick={() => decision.run(false)}>{t.consentDeny}</Button>
        <Button kind="primary" aria-disabled={decision.busy} onClick={() => decision.run(true)}>
          {t.consentAllow}
        </Button>
      </div>
    </>
  );
}
