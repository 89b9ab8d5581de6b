import { MIN_PASSWORD_LENGTH } from "../../../../protocol/http/account_rules.ts";
import { useApp, useText } from "../../state/app.ts";
import { useUser } from "../../state/user.ts";
import type { Text } from "../../text/en.ts";
import { Checkbox, Field, Form } from "../../ui/form.tsx";

type NewPassword = Record<"password" | "confirmation", string>;

export function NewPasswordFields({ label }: { label: string }) {
  const t = useText();
  const hint = t.passwordHint(MIN_PASSWORD_LENGTH);
  return (
    <div class="columns">
      <Field label={label} name="password" type="password" autoComplete="new-password" hint={hint} />
      <Field label={t.confirmPassword} name="confirmation" type="password" autoComplete="new-password" />
    </div>
  );
}

/** The password in `NewPasswordFields`. Throws if the two differ. */
export function getConfirmedPassword({ password, confirmation }: NewPassword, t: Text): string {
  if (password !== confirmation) throw new Error(t.passwordsDiffer);
  return password;
}

export function PasswordForm({ onChanged }: { onChanged(): void }) {
  const t = useText();
  const { gateway } = useApp();
  const { notices } = useUser();

  async function changePassword(
    fields: NewPassword & { current: string; keep_tokens?: string },
    form: HTMLFormElement,
  ) {
    const body = {
      current_password: fields.current,
      new_password: getConfirmedPassword(fields, t),
      keep_tokens: Boolean(fields.keep_tokens),
    };
    await gateway.post("/api/auth/password", body);
    form.reset();
    onChanged();
    notices.show({ text: t.passwordChanged });
  }

  return (
    <Form submitLabel={t.changePassword} onSubmit={changePassword}>
      <div class="columns">
        <Field label={t.currentPassword} name="current" type="password" autoComplete="current-password" />
      </div>
      <NewPasswordFields label={t.newPassword} />
      <Checkbox label={t.keepTokens} name="keep_tokens" />
    </Form>
  );
}
