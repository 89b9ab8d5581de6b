import { useText } from "../../state/app.ts";
import { ConfirmButton } from "../../ui/confirm_button.tsx";

interface RevocableRowProps {
  name: string;
  /** Falsy items are omitted. */
  details: (string | false | null)[];
  confirmation: { title: string; text: string };
  onRevoke(): Promise<void>;
}

/** A token or a grant, with a button that revokes it after a confirmation. */
export function RevocableRow({ name, details, confirmation, onRevoke }: RevocableRowProps) {
  const t = useText();
  return (
    <li class="row">
      <div>
        <strong>{name}</strong>
        <small>{details.filter(Boolean).join(" · ")}</small>
      </div>
      <ConfirmButton action={t.revoke} subject={name} {...confirmation} onConfirm={onRevoke} />
    </li>
  );
}
