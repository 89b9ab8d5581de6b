import { CircleAlert, Info, X } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { useText } from "../state/app.ts";
import type { Toast } from "../state/notices.ts";
import { useUser } from "../state/user.ts";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";

const TOAST_DURATION_MS = 6000;

export function Toasts() {
  const { notices } = useUser();
  return (
    <div class="toasts" role="status" aria-atomic={false}>
      {notices.toasts.value.map((toast) => (
        <ToastView
          key={toast.id}
          toast={toast}
          onDismiss={() => notices.dismiss(toast.id)}
        />
      ))}
    </div>
  );
}

function ToastView({ toast, onDismiss }: { toast: Toast; onDismiss(): void }) {
  const t = useText();
  const [isPaused, setPaused] = useState(false);
  useEffect(() => {
    if (isPaused) return;
    const timer = setTimeout(onDismiss, TOAST_DURATION_MS);
    return () => clearTimeout(timer);
  }, [isPaused]);

  return (
    <div
      class={toast.isError ? "toast failed" : "toast"}
      onPointerEnter={() => setPaused(true)}
      onPointerLeave={() => setPaused(false)}
      onFocusIn={() => setPaused(true)}
      onFocusOut={() => setPaused(false)}
    >
      {toast.isError ? <CircleAlert /> : <Info />}
      <div>
        {toast.from && <small class="clip">{toast.from}</small>}
        <p>{toast.text}</p>
      </div>
      <Button kind="quiet" class="small" icon={X} label={t.dismiss} onClick={onDismiss} />
    </div>
  );
}

/** A URL can carry data out of a plugin's sandbox, so the user sees all of it first. Cancel has the focus. */
export function LinkConfirmation() {
  const t = useText();
  const { link } = useUser().notices;
  if (!link.value) return null;
  const { url, from } = link.value;
  const closeDialog = () => link.value = null;

  function openLink() {
    open(url, "_blank", "noopener,noreferrer");
    closeDialog();
  }

  return (
    <FormDialog title={t.openLinkTitle} submitLabel={t.openLink} onSubmit={openLink} onCancel={closeDialog}>
      <p>{t.openLinkText(from, new URL(url).host)}</p>
      <code class="link-target">{url}</code>
    </FormDialog>
  );
}
