import { useState } from "preact/hooks";
import { Button } from "./button.tsx";
import { FormDialog } from "./dialog.tsx";

interface ConfirmButtonProps {
  /** The text of this button, and of the one that confirms. */
  action: string;
  /** Follows `action` in the button's accessible name. */
  subject: string;
  title: string;
  text: string;
  /** If it rejects, the dialog stays open and shows the error. */
  onConfirm(): Promise<unknown>;
  /** Called once the dialog is closed after a success. */
  onDone?(): unknown;
}

/** A button for a destructive action, which runs after a confirmation. */
export function ConfirmButton({ action, subject, title, text, onConfirm, onDone }: ConfirmButtonProps) {
  const [isConfirming, setConfirming] = useState(false);

  async function runAction() {
    await onConfirm();
    setConfirming(false);
    await onDone?.();
  }

  return (
    <>
      <Button class="small" label={`${action} ${subject}`} onClick={() => setConfirming(true)}>
        {action}
      </Button>
      {isConfirming && (
        <FormDialog
          title={title}
          submitLabel={action}
          isDestructive
          onSubmit={runAction}
          onCancel={() => setConfirming(false)}
        >
          <p>{text}</p>
        </FormDialog>
      )}
    </>
  );
}
