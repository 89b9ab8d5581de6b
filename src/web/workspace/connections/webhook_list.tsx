import { useId } from "preact/hooks";
import type { WebhookListing } from "../../../protocol/http/triggers.ts";
import { useApp, useText } from "../state/app.ts";
import { CopyButton } from "../ui/button.tsx";
import { ConfirmButton } from "../ui/confirm_button.tsx";

export const WEBHOOKS_ROUTE = "/api/webhooks";

export function WebhookList({ webhooks, onChange }: { webhooks: WebhookListing[]; onChange(): unknown }) {
  const { connections: t } = useText();
  const id = useId();
  return (
    <section class="card stack" aria-labelledby={id}>
      <div>
        <h2 id={id}>{t.webhooks}</h2>
        <small>{t.webhooksText}</small>
      </div>
      <ul class="rows webhooks">
        {webhooks.map((webhook) => (
          <WebhookRow
            key={`${webhook.plugin}/${webhook.name}`}
            webhook={webhook}
            onChange={onChange}
          />
        ))}
      </ul>
    </section>
  );
}

function WebhookRow({ webhook: { plugin, name, scope, url }, onChange }: {
  webhook: WebhookListing;
  onChange(): unknown;
}) {
  const { connections: t, copy } = useText();
  const { gateway } = useApp();
  const label = `${plugin} · ${name}`;
  return (
    <li>
      <div class="row">
        <strong>{label}</strong>
        {scope === "shared" && <span class="badge">{t.shared}</span>}
        <CopyButton text={url} label={`${copy} ${label}`} />
        <ConfirmButton
          action={t.rotate}
          subject={label}
          title={t.rotateTitle}
          text={t.rotateText}
          onConfirm={() => gateway.post(`${WEBHOOKS_ROUTE}/${encodeURIComponent(plugin)}/${name}/rotate`)}
          onDone={onChange}
        />
      </div>
      <code>{url}</code>
    </li>
  );
}
