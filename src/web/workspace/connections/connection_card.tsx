import { useEffect, useId, useRef } from "preact/hooks";
import { useApp, useText } from "../state/app.ts";
import { ConfirmButton } from "../ui/confirm_button.tsx";
import { Notice } from "../ui/feedback.tsx";
import { ConnectButton, type ConnectionProps, getConnectionRoute } from "./connect_button.tsx";
import { ConsentNotice } from "./consent_notice.tsx";

/** `isRequested`: a link, such as the one in a tool's error, named this connection. */
export function ConnectionCard({ isRequested, ...props }: ConnectionProps & { isRequested: boolean }) {
  const { connections: t } = useText();
  const { locale } = useApp().preferences.appearance.value;
  const { title, scope, state, connected, editable, plugins, origins, pending_origins, updated_at } =
    props.connection;
  const id = useId();
  const ref = useRef<HTMLElement>(null);
  useEffect(() => {
    if (isRequested) {
      ref.current!.querySelector<HTMLElement>(".form-actions button")?.focus();
    }
  }, []);

  return (
    <section ref={ref} class="card stack connection" aria-labelledby={id}>
      <header class="row">
        <h2 id={id}>{title}</h2>
        {scope === "shared" && <span class="badge">{t.shared}</span>}
        <span
          class={`badge ${connected ? "good" : state === "missing" ? "" : "warning"}`}
        >
          {t.states[state]}
        </span>
      </header>
      <dl>
        <dt>{t.usedBy}</dt>
        <dd>{plugins.join(", ") || t.noPlugins}</dd>
        <dt>{t.sentTo}</dt>
        <dd>{origins.join(", ")}</dd>
        {updated_at && (
          <>
            <dt>{t.updated}</dt>
            <dd>
              {new Date(updated_at).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" })}
            </dd>
          </>
        )}
      </dl>
      {state === "unreadable" && <Notice tone="danger">{t.unreadableText}</Notice>}
      {editable && pending_origins.length > 0 && <ConsentNotice {...props} />}
      {editable
        ? (
          <div class="form-actions">
            <ConnectButton {...props} />
            {state !== "missing" && <DisconnectButton {...props} />}
          </div>
        )
        : <small>{t.readOnly}</small>}
    </section>
  );
}

function DisconnectButton({ connection: { name, title, scope }, onChange }: ConnectionProps) {
  const { connections: t } = useText();
  const { gateway } = useApp();
  return (
    <ConfirmButton
      action={t.disconnect}
      subject={title}
      title={t.disconnectTitle(title)}
      text={`${scope === "shared" ? t.disconnectSharedText : t.disconnectText} ${t.revokeHint}`}
      onConfirm={() => gateway.send("DELETE", getConnectionRoute(name))}
      onDone={onChange}
    />
  );
}
