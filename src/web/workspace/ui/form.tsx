import type { ComponentChildren, ComponentProps } from "preact";
import { useId, useState } from "preact/hooks";
import { useText } from "../state/app.ts";
import { Button } from "./button.tsx";
import { ErrorNotice } from "./feedback.tsx";
import { useTask } from "./tasks.ts";

export interface FormProps<Name extends string> {
  submitLabel: string;
  isDestructive?: boolean;
  /** Gets the named fields. If it throws, the form shows the error and keeps what was typed. */
  onSubmit(fields: Record<Name, string>, form: HTMLFormElement): unknown;
  onCancel?(): void;
  children: ComponentChildren;
}

export function Form<Name extends string>(
  { submitLabel, isDestructive, onSubmit, onCancel, children }: FormProps<Name>,
) {
  const t = useText();
  // A repeated error may be rendered with no state in between, and must take the focus again.
  const [submitCount, setSubmitCount] = useState(0);
  const task = useTask((form: HTMLFormElement) =>
    onSubmit(Object.fromEntries(new FormData(form)) as Record<Name, string>, form)
  );
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        task.run(event.currentTarget).then(() => setSubmitCount((count) => count + 1));
      }}
    >
      {children}
      <ErrorNotice key={submitCount} error={task.error} takesFocus />
      <div class="form-actions">
        {onCancel && <Button onClick={onCancel}>{t.cancel}</Button>}
        <Button type="submit" kind={isDestructive ? "danger" : "primary"} aria-disabled={task.busy}>
          {submitLabel}
        </Button>
      </div>
    </form>
  );
}

interface FieldProps {
  label: string;
  name: string;
  type?: "password";
  hint?: string;
  autoComplete?: string;
  defaultValue?: string;
  placeholder?: string;
  onPaste?(event: ClipboardEvent): void;
  required?: boolean;
}

/** A labelled input that by default must be filled in. */
export function Field({ label, hint, ...input }: FieldProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input id={id} required aria-describedby={hint && `${id}-hint`} {...input as ComponentProps<"input">} />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Checkbox(
  { label, ...input }: { label: string; name: string; value?: string; defaultChecked?: boolean },
) {
  return (
    <label class="checkbox">
      <input type="checkbox" {...input} />
      {label}
    </label>
  );
}

/** A labelled drop-down. `options` gives each value's text. */
export function Choice<Value extends string>(
  { label, options, onChoose, ...select }: {
    label: string;
    options: Record<Value, string>;
    name?: string;
    value?: Value;
    onChoose?(value: Value): void;
  },
) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} onChange={(event) => onChoose?.(event.currentTarget.value as Value)} {...select}>
        {Object.entries<string>(options).map(([value, text]) => (
          <option key={value} value={value}>{text}</option>
        ))}
      </select>
    </div>
  );
}
