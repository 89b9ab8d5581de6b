import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useText } from "../state/app.ts";
import { Button } from "./button.tsx";
import { Form, type FormProps } from "./form.tsx";

/** A modal dialog for as long as it is rendered. The browser traps the focus in it, and restores it. */
export function Dialog(
  { title, isWide, onClose, children }: {
    title: string;
    isWide?: boolean;
    onClose(): void;
    children: ComponentChildren;
  },
) {
  const t = useText();
  const id = useId();
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current!;
    dialog.showModal();
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.select();
    return () => dialog.close();
  }, []);

  return (
    <dialog ref={ref} class={isWide ? "stack wide" : "stack"} aria-labelledby={id} onCancel={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
      <Button kind="quiet" class="small dialog-close" icon={X} label={t.close} onClick={onClose} />
    </dialog>
  );
}

export function FormDialog<Name extends string>(
  { title, ...form }: FormProps<Name> & { title: string; onCancel(): void },
) {
  return (
    <Dialog title={title} onClose={form.onCancel}>
      <Form {...form} />
    </Dialog>
  );
}
