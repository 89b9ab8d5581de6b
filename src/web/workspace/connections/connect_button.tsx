import { useState } from "preact/hooks";
import type { ConnectionListing } from "../../../protocol/http/connections.ts";
import { useApp, useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Field } from "../ui/form.tsx";

export const CONNECTIONS_ROUTE = "/api/connections";
export const getConnectionRoute = (name: string) => `${CONNECTIONS_ROUTE}/${encodeURIComponent(name)}`;

export interface ConnectionProps {
  connection: ConnectionListing;
  /** Called after the credential has changed in this page. OAuth loads the current path again instead. */
  onChange(): unknown;
}

/** Goes to the provider, or asks for the secret. */
export function ConnectButton({ connection, onChange }: ConnectionProps) {
  const { connections: t } = useText();
  const { gateway, router } = useApp();
  const [isAsking, setAsking] = useState(false);
  const { name, title, type, state, origins } = connection;
  const label = state === "missing" ? t.connect : t.reconnect;

  function startConnecting() {
    if (type === "secret") return setAsking(true);
    const query = new URLSearchParams({ next: router.path.peek() });
    location.assign(gateway.getUrl(`${getConnectionRoute(name)}/authorize?${query}`));
  }

  async function saveSecret({ value }: Record<"value", string>) {
    await gateway.send("PUT", getConnectionRoute(name), { value });
    setAsking(false);
    await onChange();
  }

  return (
    <>
      <Button
        kind={connection.connected ? "plain" : "primary"}
        class="small"
        label={`${label} ${title}`}
        onClick={startConnecting}
      >
        {label}
      </Button>
      {isAsking && (
        <FormDialog
          title={t.connectTitle(title)}
          submitLabel={t.connect}
          onSubmit={saveSecret}
          onCancel={() => setAsking(false)}
        >
          <Field
            label={t.secret}
            name="value"
            type="password"
            autoComplete="off"
            hint={t.secretHint(origins.join(", "))}
            onPaste={refuseMultilinePaste}
          />
        </FormDialog>
      )}
    </>
  );

  /** An input drops the line breaks of pasted text, which would save a corrupt secret. */
  function refuseMultilinePaste(event: ClipboardEvent) {
    if (!/[\r\n]/.test(event.clipboardData?.getData("text").trim() ?? "")) {
      return;
    }
    event.preventDefault();
    const input = event.currentTarget as HTMLInputElement;
    input.setCustomValidity(t.lineBreak);
    input.reportValidity();
    input.addEventListener("input", () => input.setCustomValidity(""), { once: true });
  }
}
