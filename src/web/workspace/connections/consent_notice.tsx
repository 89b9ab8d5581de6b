import { useApp, useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";
import { ErrorNotice, Notice } from "../ui/feedback.tsx";
import { useTask } from "../ui/tasks.ts";
import { type ConnectionProps, getConnectionRoute } from "./connect_button.tsx";

/** Asks whether the origins that were added after the credential was saved may get it. */
export function ConsentNotice({ connection: { name, pending_origins: origins }, onChange }: ConnectionProps) {
  const { connections: t } = useText();
  const { gateway } = useApp();
  const consenting = useTask(async () => {
    await gateway.post(`${getConnectionRoute(name)}/consent`, { origins });
    await onChange();
  });
  const action = (
    <Button
      class="small"
      aria-disabled={consenting.busy}
      onClick={() => consenting.run()}
    >
      {t.allow}
    </Button>
  );
  return (
    <>
      <Notice tone="warning" action={action}>
        {t.pendingOrigins(origins.join(", "))}
      </Notice>
      <ErrorNotice error={consenting.error} />
    </>
  );
}
