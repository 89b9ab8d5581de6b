/** Offers to connect where a call has failed for lack of a connection. */
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { ConnectionListing } from "../../../protocol/http/connections.ts";
import { useApp, useText } from "../state/app.ts";
import { useUser } from "../state/user.ts";
import { ErrorNotice, Notice } from "../ui/feedback.tsx";
import { useLoaded } from "../ui/tasks.ts";
import { ConnectButton, CONNECTIONS_ROUTE } from "./connect_button.tsx";
import { ConsentNotice } from "./consent_notice.tsx";

/** Once the connection exists, it shows `connectedAction` instead. */
export function ConnectionPrompt({ name, connectedAction, onConnect }: {
  name: string;
  connectedAction?: ComponentChildren;
  onConnect?(): void;
}) {
  const { connections: t } = useText();
  const { gateway } = useApp();
  const connections = useLoaded(() => gateway.get<ConnectionListing[]>(CONNECTIONS_ROUTE));
  const connection = connections.value?.find((each) => each.name === name);
  if (!connection) {
    return <ErrorNotice error={connections.error} onRetry={connections.reload} />;
  }
  const { title, connected, editable, state } = connection;
  const props = { connection, onChange: onConnect ?? connections.reload };
  if (connected) {
    return <Notice tone="info" action={connectedAction}>{t.ready(title)}</Notice>;
  }
  if (!editable) {
    return <Notice tone="warning">{t.required(title)} {t.readOnly}</Notice>;
  }
  if (state === "consent") return <ConsentNotice {...props} />;
  return (
    <Notice tone="warning" action={<ConnectButton {...props} />}>
      {t.required(title)}
    </Notice>
  );
}

/** For a plugin's page or conversation action, while the screen on which it failed is open. */
export function PluginConnectionPrompt() {
  const { notices: { missingConnection, connectCount } } = useUser();
  const missing = missingConnection.value;
  const path = useApp().router.path.value;
  useEffect(() => {
    if (missing?.path !== path) missingConnection.value = null;
  }, [missing, path]);
  if (missing?.path !== path) return null;
  function remountPage() {
    missingConnection.value = null;
    connectCount.value++;
  }
  return (
    <ConnectionPrompt
      key={missing.name}
      name={missing.name}
      onConnect={remountPage}
    />
  );
}
