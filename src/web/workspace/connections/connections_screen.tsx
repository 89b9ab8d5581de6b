import { Plug } from "lucide-preact";
import type { ConnectionListing } from "../../../protocol/http/connections.ts";
import type { WebhookListing } from "../../../protocol/http/triggers.ts";
import { Screen } from "../shell/screen.tsx";
import { useApp, useText } from "../state/app.ts";
import { EmptyState, ErrorNotice, Pending } from "../ui/feedback.tsx";
import { useLoaded } from "../ui/tasks.ts";
import { CONNECTIONS_ROUTE } from "./connect_button.tsx";
import { ConnectionCard } from "./connection_card.tsx";
import { WebhookList, WEBHOOKS_ROUTE } from "./webhook_list.tsx";

export function ConnectionsScreen() {
  const { connections: t } = useText();
  const { gateway } = useApp();
  const { value, error, reload } = useLoaded(() =>
    Promise.all([
      gateway.get<ConnectionListing[]>(CONNECTIONS_ROUTE),
      gateway.get<WebhookListing[]>(WEBHOOKS_ROUTE),
    ])
  );
  const [connections, webhooks] = value ?? [[], []];
  const requestedName = new URLSearchParams(location.search).get("connect");
  return (
    <Screen title={t.title}>
      {value && connections.length + webhooks.length === 0
        ? <EmptyState icon={Plug} title={t.emptyTitle} text={t.emptyText} />
        : (
          <div class="scroll">
            <div class="page stack">
              {value
                ? <ErrorNotice error={error} onRetry={reload} />
                : <Pending error={error} onRetry={reload} />}
              {connections.length > 0 && <p class="muted">{t.intro}</p>}
              {connections.map((connection) => (
                <ConnectionCard
                  key={connection.name}
                  connection={connection}
                  isRequested={connection.name === requestedName}
                  onChange={reload}
                />
              ))}
              {webhooks.length > 0 && <WebhookList webhooks={webhooks} onChange={reload} />}
            </div>
          </div>
        )}
    </Screen>
  );
}
